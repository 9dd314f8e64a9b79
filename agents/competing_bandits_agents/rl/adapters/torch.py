"""Making a firm of a torch, TorchRL or BenchMARL network."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.rl.adapters import preprocessing
from competing_bandits_agents.rl.adapters.base import NetworkFirm
from competing_bandits_agents.rl.arm_network import ArmNetwork
from competing_bandits_agents.rl.firm import TrainedFirm
from competing_bandits_agents.rl.notes import Note, observed_size, options_in, required_note
from competing_bandits_agents.rl.wrappers import market_in
from competing_bandits_env.checks import check_choice, refusal
from competing_bandits_env.extras import needs_install
from competing_bandits_env.market.config import MarketConfig
from competing_bandits_env.policy import BasePolicy, FirmsView

with needs_install("pip install torch"):
    import torch
    from torch.utils._pytree import tree_flatten, tree_unflatten

#: (observations, the state's tensors or None at a game's start) -> (a score for each arm, the new tensors)
Step = Callable[[Any, list[Any] | None], tuple[Any, list[Any]]]


def from_torch(
    network: Any,
    env: Any = None,
    agent: str | None = None,
    *,
    normalize: Any = None,
    deterministic: bool = True,
    first_state: Callable[[int], Any] | None = None,
) -> BasePolicy:
    """A firm that plays a copy of a trained network, as it played in `env`, with that one's view and stride.

    A recurrent network is stepped when it was stepped there: whoever has the customer in a multi-agent
    environment, and only for its own customers in a Gymnasium one. A network that needs more than its own
    firm's observation is refused. An `ArmNetwork` becomes a compiled `TrainedFirm`.

    Args:
        network: A BenchMARL `Experiment`; a TorchRL policy; or a torch module that takes observations of
            shape (firms, features) and returns a logit or value for each arm, or a `Categorical`, perhaps
            first in a tuple. A recurrent module is `(observations, state) -> (logits, ..., state)`, where the
            state is a tensor or a tuple of them.
        env: The environment that it was trained in. An experiment has its own.
        agent: Whose policy to take, where TorchRL has one for each group or firm. By default the first.
        normalize: What the network saw, as for `from_sb3`. It is needed if `env` has a wrapper or transform
            that is not known to be harmless, or if your own loop changed the observations.
        deterministic: False samples from the logits, with the market's seed.
        first_state: From a number of firms, a recurrent module's state at the start. By default it gets None.
    """
    if hasattr(network, "group_policies"):
        network, env = network.policy, network.test_env
    if not isinstance(network, torch.nn.Module):
        raise refusal("network", network, "a torch module, a TorchRL policy or a BenchMARL Experiment")
    market = required_note(env)
    normalize = preprocessing.preprocessing(env, normalize)
    preprocessing.check_scaling(env, normalize)
    own, normalize = _snapshot(network), preprocessing.checked_copy(normalize, observed_size(market))
    step: Step
    if hasattr(network, "in_keys"):
        from competing_bandits_agents.rl.adapters.torchrl import TorchRLStep

        markets: Any = market_in(env)
        agents = [f"firm_{index}" for index in range(markets.games.n_learners)]
        agent = agent and check_choice("agent", agent, agents)
        step = TorchRLStep(own, env, agent, deterministic, market["n_arms"], _precision(own))
    else:
        step = _ModuleStep(own, first_state)
    firm: BasePolicy = TorchFirm(own, market, normalize, deterministic, step)
    if type(own) is ArmNetwork and normalize is False and deterministic:
        firm = TrainedFirm(own.export(), **options_in(market))
    firm.label = type(network).__name__
    return firm


class _Detaching(torch.overrides.TorchFunctionMode):
    """Lets `deepcopy` take the tensors that a forward pass left on a network, wherever they are kept."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


def _snapshot(network: Any) -> Any:
    with _Detaching():
        return copy.deepcopy(network).cpu().eval()


def _precision(network: Any) -> Any:
    """The type of the inputs that it takes."""
    return next((each.dtype for each in network.parameters() if each.is_floating_point()), torch.float32)


class _ModuleStep:
    def __init__(self, network: Any, first_state: Callable[[int], Any] | None) -> None:
        cells = (torch.nn.RNNBase, torch.nn.RNNCellBase)
        self._recurrent = bool(first_state) or any(isinstance(each, cells) for each in network.modules())
        self._network, self._first_state = network, first_state
        self._tree: Any = None

    def __call__(self, observations: Any, state: list[Any] | None) -> tuple[Any, list[Any]]:
        if not self._recurrent:
            outputs = self._network(observations)
            return _logits(outputs[0] if isinstance(outputs, tuple) else outputs), []
        if state is None:
            given = self._first_state(len(observations)) if self._first_state else None
        else:
            given = tree_unflatten(state, self._tree)
        outputs = self._network(observations, given)
        if not isinstance(outputs, tuple) or len(outputs) < 2:
            raise ValueError("it is recurrent, so it must return its logits first and its state last")
        state, self._tree = tree_flatten(outputs[-1])
        return _logits(outputs[0]), state


def _logits(output: Any) -> Any:
    return output.logits if isinstance(output, torch.distributions.Categorical) else output


class TorchFirm(NetworkFirm):
    """Its memory is a flag that the game has begun, and then the state's tensors."""

    def __init__(self, network: Any, market: Note, normalize: Any, deterministic: bool, step: Step) -> None:
        super().__init__(network, market, normalize, deterministic)
        self._step, self._dtype, size = step, _precision(network), observed_size(market)
        try:
            self._shapes = self._try_out(size)
        except (RuntimeError, TypeError, ValueError, IndexError, KeyError, AttributeError) as error:
            raise ValueError(
                f"This network cannot play observations of shape (firms, {size}): {error}\nSee from_torch "
                "for the forms that it takes. A module that also holds a critic may need its actor passed "
                "alone."
            ) from error
        self.every_round |= bool(self._shapes) and market["every_round"]

    @torch.no_grad()
    def _try_out(self, size: int) -> list[tuple[int, tuple[int, ...], Any]]:
        """Check the network. Return each state tensor's axis of firms, its other sizes, and its type."""
        sample = torch.rand(11, size, generator=torch.Generator().manual_seed(0)).numpy()
        seen = torch.tensor(preprocessing.preprocess(self._normalize, sample), dtype=self._dtype)
        (scores, state), (fewer, its_state) = self._step(seen, None), self._step(seen[:7], None)
        if getattr(scores, "shape", None) != (11, self._market["n_arms"]):
            shape = tuple(getattr(scores, "shape", ()))
            raise ValueError(f"it gives the shape {shape} for 11 firms, not a score for each of their arms")
        if not torch.allclose(scores[:7], fewer, atol=1e-4):
            raise ValueError("one firm's scores depend on the other firms, or on chance or earlier calls")
        if not torch.allclose(self._step(seen.flip(0), None)[0].flip(0), scores, atol=1e-4):
            raise ValueError(
                "it takes the firms for a sequence. Give its recurrent layer an axis of one step"
            )
        self._is_chances = bool((scores >= 0).all() and torch.allclose(scores.sum(1), scores.new_ones(11)))
        axes = [
            [a != b for a, b in zip(one.shape, other.shape, strict=True)].index(True)
            for one, other in zip(state, its_state, strict=True)
        ]
        return [
            (axis, tuple(each.movedim(axis, 0).shape[1:]), each.dtype)
            for axis, each in zip(axes, state, strict=True)
        ]

    def made_of(self) -> list[Any]:
        kinds = [type(module) for module in self._network.modules()]
        weights = {name: each for name, each in self._network.state_dict().items() if torch.is_tensor(each)}
        return [
            TorchFirm,
            kinds,
            weights,
            self._deterministic,
            self.every_round,
            getattr(self._step, "agent", None),
            preprocessing.made_of(self._normalize, observed_size(self._market)),
            *self._options(),
        ]

    def memory_size(self, config: MarketConfig) -> int:
        return bool(self._shapes) + sum(int(np.prod(shape)) for _, shape, _ in self._shapes)

    @torch.no_grad()
    def act(self, firms: FirmsView) -> NDArray[np.int64]:
        seen = torch.as_tensor(self._inputs(firms), dtype=self._dtype)
        scores = (
            self._recur(seen, torch.from_numpy(firms.memory)) if self._shapes else self._step(seen, None)[0]
        )
        if scores.isnan().any():
            raise ValueError(f"The network of firm {self.label!r} gave NaN.")
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))  # NumPy has no bfloat16
        return self._pick(
            firms, (scores if self._deterministic or self._is_chances else scores.softmax(1)).numpy()
        )

    def _recur(self, seen: Any, memory: Any) -> Any:
        scores, begun = seen.new_empty(len(seen), self._market["n_arms"]), memory[:, 0] != 0
        sizes = [int(np.prod(shape)) for _, shape, _ in self._shapes]
        for rows, state in ((~begun, None), (begun, memory[begun, 1:].split(sizes, 1))):
            if rows.any():
                tensors = state and [
                    part.to(dtype).reshape(-1, *shape).movedim(0, axis).contiguous()
                    for part, (axis, shape, dtype) in zip(state, self._shapes, strict=True)
                ]
                own, new = self._step(seen[rows], tensors)
                scores[rows] = own.to(scores.dtype)
                parts = [
                    each.movedim(axis, 0).reshape(len(own), -1).double()
                    for each, (axis, *_) in zip(new, self._shapes, strict=True)
                ]
                memory[rows, 1:] = torch.cat(parts, 1)
        memory[:, 0] = 1
        return scores
