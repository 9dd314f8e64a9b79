"""Finding a policy by name, import path or file."""

import ast
import copy
import functools
import importlib.metadata
import inspect
import os
import pkgutil
import re
import runpy
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from numba.extending import is_jitted

from competing_bandits_env.checks import check_names, is_list, refusal, suggestion
from competing_bandits_env.policy.base import BasePolicy
from competing_bandits_env.policy.functions import CompiledFunction, PlainFunction, PlainObject

ENTRY_POINT_GROUP = "competing_bandits.policies"

#: Anything that `make_policy` accepts.
PolicyLike = Any


@functools.cache
def _entry_points() -> dict[str, importlib.metadata.EntryPoint]:
    return {point.name.lower(): point for point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)}


def policy_names() -> list[str]:
    """The names of all installed policies, abbreviations included."""
    return sorted(_entry_points())


def make_policy(policy: PolicyLike, /, *, label: str | None = None, **options: Any) -> BasePolicy:
    """Turn any description of a policy into a policy.

    Args:
        policy: A name in any letter case (`"thompson"`, `"TS"`), perhaps with options
            (`"greedy(ties=first)"`); an import path (`"package.module:name"` or `"file.py:name"`); a saved
            firm (`"firm.safetensors"`); a function `(firm) -> arm`; a policy or its class; or an SB3 model.
        label: Its name in tables and plots.
        **options: Passed to the policy's class.
    """
    if isinstance(policy, str | os.PathLike):
        policy, written = _find(os.fspath(policy).strip())
        written_label = written.pop("label", None)
        options, label = written | options, written_label if label is None else label
    if hasattr(policy, "predict") and not (inspect.isclass(policy) or hasattr(policy, "act")):
        policy, options = _load_named("sb3"), {"model": policy, **options}
    if inspect.isclass(policy) or isinstance(policy, _Factory):
        policy = _build(policy, options)
    elif options:
        raise ValueError(f"{policy!r} is already built, so it takes no options; got {', '.join(options)}.")
    made = _adapt(policy)
    if label is not None:
        made = copy.copy(made)
        made.label = str(label)
    return made


def make_policies(name: str, policies: Any) -> list[BasePolicy]:
    """`make_policy` for each item of the argument called `name`."""
    if not is_list(policies) or len(policies) == 0:
        raise refusal(name, policies, "a list of one or more policies, such as ['thompson', 'greedy']")
    return [make_policy(policy) for policy in policies]


def needed_observation(policies: Iterable[BasePolicy]) -> str:
    return "public" if any(policy.observation == "public" for policy in policies) else "private"


class _Factory(functools.partial[Any]):
    """An entry point's target. It builds a policy, whereas any other function is one."""


def _load_named(name: str) -> Any:
    point = _entry_points().get(name.lower().replace("-", "_"))
    if point is None:
        names = policy_names()
        raise ValueError(
            f"Unknown policy {name!r}.{suggestion(name, names)} Allowed: {', '.join(names)}; "
            "an import path such as module:name or file.py:name; or a saved .safetensors firm."
        )
    target = point.load()
    return _Factory(target) if inspect.isfunction(target) or isinstance(target, functools.partial) else target


def _find(text: str) -> tuple[Any, dict[str, Any]]:
    """What a piece of text refers to, and the options written in it."""
    if text.endswith(".safetensors"):
        return _load_named("trained"), {"path": text}
    call = re.fullmatch(r"(.*?[\w])\((.*)\)", text, re.DOTALL)
    name, options = (call[1], _parse_options(text, call[2])) if call else (text, {})
    return (_import(name) if ":" in name else _load_named(name)), options


def _parse_options(text: str, arguments: str) -> dict[str, Any]:
    try:
        call: Any = ast.parse(f"policy({arguments})", mode="eval").body
        if call.args or not all(option.arg for option in call.keywords):
            raise ValueError
        return {
            option.arg: option.value.id
            if isinstance(option.value, ast.Name)
            else ast.literal_eval(option.value)
            for option in call.keywords
        }
    except (SyntaxError, ValueError, AttributeError):
        raise refusal(
            "A policy with options", text, "written like 'greedy(ties=first, prior=(1, 2))'"
        ) from None


def _import(path: str) -> Any:
    source, _, name = path.rpartition(":")
    if source.endswith(".py"):
        if not Path(source).is_file():
            raise ValueError(f"Cannot load policy {path!r}: there is no file {source!r}.")
        # As when Python runs the file, it can import its neighbours.
        if (folder := str(Path(source).resolve().parent)) not in sys.path:
            sys.path.append(folder)
        contents = runpy.run_path(source)
    else:
        try:
            contents = vars(pkgutil.resolve_name(source))
        except (ImportError, AttributeError) as error:
            raise ValueError(f"Cannot load policy {path!r}: {error}.") from error
    if name not in contents:
        raise ValueError(
            f"Cannot load policy {path!r}: {source} has no {name!r}.{suggestion(name, contents)}"
        )
    return contents[name]


def _build(factory: Callable[..., Any], options: dict[str, Any]) -> Any:
    signature = inspect.signature(factory)
    name = getattr(factory, "func", factory).__name__
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values()):
        check_names(f"{name} option", options, list(signature.parameters))
    try:
        signature.bind(**options)
    except TypeError as error:
        raise ValueError(f"Cannot build policy {name}: {error}.") from None
    return factory(**options)


def _adapt(policy: Any) -> BasePolicy:
    if isinstance(policy, BasePolicy):
        return policy
    if is_jitted(policy):
        return CompiledFunction(policy)
    if hasattr(policy, "act"):
        return PlainObject(policy)
    if callable(policy):
        return PlainFunction(policy)
    raise refusal(
        "A policy", policy, "a name, an import path, a function (firm) -> arm, a Policy or an SB3 model"
    )
