"""Self-play: every firm of N markets as one SB3 `VecEnv`, with a shared policy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_agents.rl.adapters.preprocessing import preprocessing
from competing_bandits_agents.rl.adapters.sb3 import from_sb3
from competing_bandits_agents.rl.firm import TrainedFirm
from competing_bandits_env.checks import check_count, check_seed
from competing_bandits_env.envs.base import requested_config
from competing_bandits_env.envs.sb3 import SAME_STEP, MarketVecEnv
from competing_bandits_env.envs.seeding import distant_seed
from competing_bandits_env.envs.vector import VectorMarketEnv
from competing_bandits_env.market.limits import MAX_ENVS


class _Follower(TrainedFirm):
    """A compiled rival. Its weights follow the model's, so a saved state does not know it by them."""

    def made_of(self) -> list[Any]:
        return [_Follower, *self.options.items()]


class SelfPlayVecEnv(MarketVecEnv):
    """Slot `m * n_firms + f` is firm `f` of market `m`, and each of its steps is a customer that it serves.

    A `VecEnv` must step all slots together, but in a market only one firm has each customer. So each firm
    plays its market (the same means, rewards and customers' draws) at its own pace, and inside its steps the
    other firms are played by the shared model's current weights. Call `share(model)` before learning.

    Args:
        n_markets: The number of markets.
        **settings: As for `MarketVecEnv`, without `rivals`.
    """

    def __init__(self, n_markets: int = 1, **settings: Any) -> None:
        self._n_firms = requested_config(settings).n_firms
        self._n_markets = check_count("n_markets", n_markets, 1, MAX_ENVS // self._n_firms)
        self._model: Any = None
        self._rival: Any = None
        self._wrap(self._markets("random", settings))  # for the spaces, which a model needs before it exists

    def _markets(self, rival: Any, settings: dict[str, Any]) -> VectorMarketEnv:
        n_firms = self._n_firms
        envs = VectorMarketEnv(self._n_markets * n_firms, [rival] * (n_firms - 1), **SAME_STEP | settings)
        envs.games.seat_learners(np.tile(np.arange(n_firms), self._n_markets))
        return envs

    def share(self, model: Any, *, normalize: Any = None) -> None:
        """Have `model`, as it learns, play the other firms of every slot. The next call must be `reset`.

        `normalize` is as for `from_sb3`. A loaded model needs none, since it goes on to learn here.
        """
        normalize = preprocessing(model.get_env(), normalize)
        rival = from_sb3(model, env=self, normalize=normalize)
        if isinstance(rival, TrainedFirm):
            label, rival = rival.label, _Follower(rival.weights, **rival.options)
            rival.label = label
        self._model, self._rival = model, rival
        old, settings = self.envs, self.envs._arguments()
        del settings["rivals"]
        self.envs = self._markets(self._rival, settings)
        self.envs._count_offset = old.games_played
        if self._seeds[0] is None:  # the new markets go on from the old ones' seed
            first = old._new_seed(None)
            self.seed(distant_seed(*old.game) if first is None and old.game else first)

    def seed(self, seed: int | None = None) -> list[int | None]:
        """At the next reset, give market `m` the seed `seed + m`."""
        first = check_seed(seed)
        self._seeds = [first + slot // self._n_firms for slot in range(self.num_envs)]
        return self._seeds

    def reset(self) -> NDArray[np.float32]:
        self._follow_model()
        if self._seeds[0] is None and (first := self.envs._new_seed(None)) is not None:
            self.seed(first)
        return super().reset()

    def get_state(self) -> bytes:
        self._follow_model()
        return super().get_state()

    def set_state(self, state: bytes) -> NDArray[np.float32]:
        self._follow_model()
        observations = super().set_state(state)
        if isinstance(self._rival, TrainedFirm):  # its memories were worked out with the weights of that time
            self.envs.games.refresh_policies()
        return observations

    def advance(self) -> tuple[Any, Any]:
        self._follow_model()
        return super().advance()

    def _follow_model(self) -> None:
        """A compiled rival holds a copy of the weights, so it must be told of each update."""
        if self._model is None:
            raise RuntimeError("Self-play needs the model that the firms share: call env.share(model) first.")
        rival = self._rival
        if isinstance(rival, TrainedFirm):
            actor = self._model.policy.actor
            if not np.array_equal(actor.ask.weight.detach().cpu(), rival.weights["ask.weight"]):
                rival.weights = actor.export()
                self.envs.games.refresh_policies()
