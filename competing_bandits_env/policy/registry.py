"""Finding a policy by name, import path or file."""

import copy
import dataclasses
import functools
import importlib.metadata
import inspect
import os
from collections.abc import Callable, Mapping
from typing import Any

from numba.extending import is_jitted

from competing_bandits_env.checks import check_names, is_list, refusal, suggestion
from competing_bandits_env.policy.base import BasePolicy, Policy
from competing_bandits_env.policy.functions import CompiledFunction, FunctionPolicy
from competing_bandits_env.policy.plain import PlainClass, SharedPolicy, as_plain, build_seeded
from competing_bandits_env.usercode.functions import UserFunction
from competing_bandits_env.usercode.loading import load, split_options

ENTRY_POINT_GROUP = "competing_bandits.policies"
TABLE_GROUP = "competing_bandits.policy_tables"  # each a dictionary from names to classes

#: Anything that `make_policy` accepts.
PolicyLike = Any


@functools.cache
def _installed() -> dict[str, Callable[[], Any]]:
    """For each name, a function that loads its policy's class or builder."""
    found = {
        point.name.lower(): point.load for point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)
    }
    for table in importlib.metadata.entry_points(group=TABLE_GROUP):
        found |= {name: functools.partial(lambda kind: kind, kind) for name, kind in table.load().items()}
    return found


def policy_names() -> list[str]:
    """The names of all installed policies, abbreviations included."""
    return sorted(_installed())


def make_policy(
    policy: PolicyLike, /, *, label: str | None = None, shared: bool = False, **options: Any
) -> BasePolicy:
    """Turn any description of a policy into a policy.

    Args:
        policy: A name in any letter case (`"thompson"`, `"TS"`), perhaps with options
            (`"greedy(ties=first)"`); an import path (`"package.module:name"` or `"file.py:name"`); a saved
            firm (`"firm.safetensors"`); a function `(firm) -> arm`; a policy or its class; an SB3 model; or
            a dictionary of `policy`, `label` and options.
        label: Its name in tables and plots.
        shared: For a plain policy. True has this very object play every seat that it is given and every game,
            in order and in this process, so that it can learn across games. A class is then built once.
        **options: Passed to the policy's class or function.
    """
    if isinstance(policy, Mapping) and "policy" in policy:
        given = {"shared": shared, **policy, **options, **({} if label is None else {"label": label})}
        return make_policy(given.pop("policy"), **given)
    if isinstance(policy, str | os.PathLike):
        policy, written = _find(os.fspath(policy).strip())
        written_label, shared = written.pop("label", None), written.pop("shared", shared)
        options, label = written | options, written_label if label is None else label
    if hasattr(policy, "predict") and not (inspect.isclass(policy) or hasattr(policy, "act")):
        policy, options = _load_named("sb3"), {"model": policy, **options}
    if hasattr(policy, "group_policies") or (hasattr(policy, "in_keys") and not hasattr(policy, "act")):
        raise ValueError("A TorchRL or BenchMARL network becomes a policy through from_torch(network, env).")
    if inspect.isclass(getattr(policy, "func", policy)) or isinstance(policy, _Factory):
        policy, options = _build(policy, options), {}
    made = _adapt(policy)
    if options:
        made = _with_options(made, options)
    if shared and not made.shared:
        if not isinstance(made, Policy):
            raise ValueError(f"Only a plain policy can be shared, and {made.label!r} is batched or compiled.")
        made = SharedPolicy(made)
    if label is not None:
        made = copy.copy(made)
        made.label = str(label)
    return made


def make_policies(name: str, policies: Any) -> list[BasePolicy]:
    """`make_policy` for each item of the argument called `name`."""
    if not is_list(policies) or len(policies) == 0:
        raise refusal(name, policies, "a list of one or more policies, such as ['thompson', 'greedy']")
    return [make_policy(policy) for policy in policies]


class _Factory(functools.partial[Any]):
    """An entry point's target. It builds a policy, whereas any other function is one."""


def _load_named(name: str) -> Any:
    loader = _installed().get(name.lower().replace("-", "_"))
    if loader is None:
        names = policy_names()
        raise ValueError(
            f"Unknown policy {name!r}.{suggestion(name, names)} Allowed: {', '.join(names)}; "
            "an import path such as module:name or file.py:name; or a saved .safetensors firm."
        )
    target = loader()
    return _Factory(target) if inspect.isfunction(target) or isinstance(target, functools.partial) else target


def _find(text: str) -> tuple[Any, dict[str, Any]]:
    """What a piece of text refers to, and the options written in it."""
    if text.endswith(".safetensors"):
        return _load_named("trained"), {"path": text}
    name, options = split_options(text)
    return (load("policy", name) if ":" in name else _load_named(name)), options


def _build(factory: Callable[..., Any], options: dict[str, Any]) -> Any:
    signature = inspect.signature(factory)
    name = getattr(factory, "func", factory).__name__
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values()):
        check_names(f"{name} option", options, list(signature.parameters))
    try:
        signature.bind(**options)
    except TypeError as error:
        raise ValueError(f"Cannot build policy {name}: {error}.") from None
    built = _adapt(build_seeded(factory, options))
    return PlainClass(factory, options, built) if isinstance(built, Policy) else built


def _with_options(policy: Any, options: dict[str, Any]) -> BasePolicy:
    if isinstance(policy, FunctionPolicy):
        return policy(**options)
    if isinstance(policy, PlainClass):
        return _build(policy.kind, policy.options | options)
    if not dataclasses.is_dataclass(policy):
        raise ValueError(
            f"Policy {policy.label!r} is already built, so it takes no options; got {', '.join(options)}."
        )
    return _build(
        type(policy),
        {f.name: getattr(policy, f.name) for f in dataclasses.fields(policy) if f.init} | options,
    )


def _adapt(policy: Any) -> BasePolicy:
    if isinstance(policy, BasePolicy):
        return policy
    if isinstance(policy, UserFunction):
        raise ValueError(f"A firm needs a policy, but {str(policy)!r} is a {policy.kind}.")
    if is_jitted(policy):
        return CompiledFunction(policy)
    if hasattr(policy, "act") or callable(policy):
        return as_plain(policy)
    raise refusal(
        "A policy", policy, "a name, an import path, a function (firm) -> arm, a Policy or an SB3 model"
    )
