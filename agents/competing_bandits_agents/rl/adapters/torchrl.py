"""Asking a TorchRL policy about one firm, though it was built for whole groups."""

from typing import Any

import torch
from tensordict import TensorDict
from torchrl.envs import ExplorationType, set_exploration_type

_SCORES = ("logits", "probs", "action_value")


def _as_tuple(key: Any) -> tuple[str, ...]:
    return (key,) if isinstance(key, str) else tuple(key)


class TorchRLStep:
    """Every firm of the tensordict gets the one firm's observation, and that firm's answer is read."""

    def __init__(
        self, policy: Any, env: Any, agent: str | None, deterministic: bool, n_arms: int, dtype: Any
    ) -> None:
        if not hasattr(env, "fake_tensordict"):
            raise ValueError("A TorchRL policy needs the TorchRL environment that it was trained in, as env.")
        self._policy, outputs = policy, list(map(_as_tuple, policy.out_keys))
        self._group, self.agent = _seat(getattr(env, "group_map", None), outputs, agent)
        scores = [key for name in _SCORES for key in outputs if key == (*self._group, name)]
        if not scores and ((*self._group, "action") not in outputs or not deterministic):
            raise ValueError(f"This policy must write one of {(*_SCORES, 'action')}; it writes {outputs}.")
        self._scores, self._n_arms = scores[0] if scores else None, n_arms
        blank = env.fake_tensordict().exclude("next").cpu().zero_()
        blank = blank.apply(lambda each: each.to(dtype) if each.is_floating_point() else each)
        self._blank = blank.reshape(-1)[0] if blank.batch_dims else blank
        if "state" in policy.in_keys:
            raise ValueError("This policy reads state, but a firm has only its observation.")
        with torch.no_grad():  # BenchMARL's models do not declare the state that they pass on
            passed_on = policy(self._blank.expand(2).clone()).get("next", None)
        self._state_keys = [] if passed_on is None else sorted(map(_as_tuple, passed_on.keys(True, True)))
        self._seen_keys = [
            key for key in map(_as_tuple, self._blank.keys(True, True)) if key[-1] == "observation"
        ]
        self._check_private()

    def _check_private(self) -> None:
        inputs = {key[-1] for key in map(_as_tuple, self._policy.in_keys) if key not in self._state_keys}
        if others := inputs - {"observation", "is_init"} - {key[-1] for key in self._state_keys}:
            raise ValueError(
                f"This policy reads {', '.join(sorted(others))}, but a firm has only its observation."
            )
        blank = self._blank[self._seen_keys[0]]
        seen = torch.rand(16, blank.shape[-1], generator=torch.Generator().manual_seed(0)).to(blank.dtype)
        with torch.no_grad():
            if not torch.allclose(self(seen, None)[0], self(seen, None, seen.flip(0))[0], atol=1e-6):
                raise ValueError("This policy reads other firms' observations, which a firm cannot see.")

    def __call__(self, seen: Any, state: list[Any] | None, others: Any = None) -> tuple[Any, list[Any]]:
        count, blank = len(seen), self._blank
        inputs = TensorDict({"is_init": torch.full((count, 1), state is None)}, [count])
        for key in self._seen_keys:
            if key[:-1]:
                inputs[key[:-1]] = TensorDict({}, [count, len(blank[key])])
                inputs[key] = (seen if others is None else others)[:, None].repeat(1, len(blank[key]), 1)
        inputs[(*self._group, "observation")] = self._with_own(inputs, seen)
        for at, key in enumerate(self._state_keys):
            if state is not None or key in blank.keys(True):
                inputs[key] = state[at] if state else blank[key].expand(count, *blank[key].shape).clone()
        with set_exploration_type(ExplorationType.DETERMINISTIC):
            outputs = self._policy(inputs)
        answer = outputs[self._scores or (*self._group, "action")]
        answer = answer[:, self.agent] if self._group else answer
        if answer.dim() == 1:
            answer = torch.nn.functional.one_hot(answer, self._n_arms)
        return answer.to(seen.dtype), [outputs[("next", *key)] for key in self._state_keys]

    def _with_own(self, inputs: Any, seen: Any) -> Any:
        if not self._group:
            return seen
        group = inputs[(*self._group, "observation")]
        group[:, self.agent] = seen
        return group


def _seat(groups: Any, outputs: list[tuple[str, ...]], agent: str | None) -> tuple[tuple[str, ...], int]:
    """The agent's group as a key, and its place there. A Gymnasium environment has no groups."""
    if groups is None:
        return (), 0
    acting = {group: agents for group, agents in groups.items() if any(key[0] == group for key in outputs)}
    for group, agents in acting.items():
        if agent is None or agent in agents:
            return (group,), agents.index(agent or agents[0])
    raise ValueError(
        f"This policy writes {outputs}, so it does not act for {agent or 'any group'} in {groups}."
    )
