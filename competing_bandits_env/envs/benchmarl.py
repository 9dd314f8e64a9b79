"""The market as a BenchMARL task."""

import hashlib
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from competing_bandits_env.envs.callers import under_construction
from competing_bandits_env.envs.seeding import distant_seed
from competing_bandits_env.envs.torchrl import TorchRLMarketEnv
from competing_bandits_env.extras import needs_install
from competing_bandits_env.usercode.snapshots import Snapshot

with needs_install('pip install "torchrl==0.11.1" hydra-core tqdm && pip install --no-deps benchmarl'):
    from benchmarl.algorithms import QmixConfig, VdnConfig
    from benchmarl.environments.common import TaskClass
    from benchmarl.experiment import Callback, Experiment
    from torchrl.data import Composite

_EVALUATION, _RESUMING = 1, 2  # the purposes of seeds


class _NewGamesOnRestore(Callback):
    """A checkpoint holds nothing of the markets, which would start again from their first games."""

    def on_load_state_dict(self, state_dict: dict[str, Any]) -> None:
        experiment = self.experiment
        markets = experiment.rollout_env if experiment.config.collect_with_grad else experiment.collector
        markets.set_seed(distant_seed(experiment.seed, _RESUMING, experiment.total_frames))
        markets.reset()


def _check_team_reward(algorithm: Any, env: TorchRLMarketEnv) -> None:
    """Refuse to learn one value for a group whose rewards always add up to the same."""
    shares_critic = algorithm.has_centralized_critic() and getattr(algorithm, "share_param_critic", False)
    is_team = shares_critic or isinstance(algorithm, QmixConfig | VdnConfig)
    has_every_firm = max(map(len, env.group_map.values())) == env.markets.games.config.n_firms
    if is_team and has_every_firm and env.markets.reward != "satisfaction":
        own_critics = "Set share_param_critic=False, or give" if shares_critic else "Give"
        groups = {agent: [agent] for agent in env.markets.possible_agents}
        raise ValueError(
            f"{algorithm.associated_class().__name__} would learn nothing: it gives the firms of a group one "
            f"value, but all the firms' shares always add up to one. {own_critics} each firm its own group "
            f"with MarketTask(groups={groups})."
        )


class MarketTask(TaskClass):
    """Takes the keywords of `TorchRLMarketEnv`, such as `scenario`, `groups` and any setting."""

    def __init__(self, **settings: Any) -> None:
        self.config: Any = settings
        self._markets(1, 0, "cpu")  # so that a slip is refused here

    @property
    def name(self) -> str:
        """The scenario, the other keywords and a hash of them. BenchMARL merges results by this name."""
        name = self.config.get("scenario") or "competing_bandits"
        keys = sorted(self.config.keys() - {"scenario", "render_mode", "workers"})
        if others := [(key, self.config[key]) for key in keys]:
            plain = "_".join(f"{k}_{v}" if isinstance(v, str | int | float) else k for k, v in others)
            digest = hashlib.sha256(Snapshot(others).pickled or repr(others).encode()).hexdigest()
            name = "_".join([name, re.sub(r"[^\w.]", "_", plain)[:40], digest[:8]])
        return name.upper()

    def _markets(self, num_envs: int, seed: int | None, device: Any) -> TorchRLMarketEnv:
        return TorchRLMarketEnv(num_envs, seed=seed, device=device, **{"return_state": True} | self.config)

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any
    ) -> Callable[[], Any]:
        return partial(self._markets, num_envs, seed, device)

    def get_env_transforms(self, env: Any) -> list[Any]:
        # BenchMARL gives one seed for training and evaluation, and passes only the evaluation's markets here.
        env._purpose = _EVALUATION
        # It calls this once for each experiment, and has no hook that shows a task its experiment.
        if experiment := under_construction(Experiment):
            _check_team_reward(experiment.algorithm_config, env)
            callback = _NewGamesOnRestore()
            callback.experiment, experiment.callbacks = experiment, [callback, *experiment.callbacks]
        return []

    def observation_spec(self, env: Any) -> Any:
        specs = env.full_observation_spec_unbatched
        seen = {
            group: Composite(observation=specs[group, "observation"], shape=specs[group].shape)
            for group in env.group_map
        }
        return Composite(seen)

    def state_spec(self, env: Any) -> Any:
        return Composite(state=env.full_observation_spec_unbatched["state"]) if env.return_state else None

    def action_spec(self, env: Any) -> Any:
        return env.full_action_spec_unbatched

    def info_spec(self, env: Any) -> None:
        return None

    def action_mask_spec(self, env: Any) -> None:
        return None

    def group_map(self, env: Any) -> dict[str, list[str]]:
        return env.group_map

    def max_steps(self, env: Any) -> int:
        """A stride makes most games far shorter, but any step may end after one round."""
        markets = env.markets
        longest = max(config.n_rounds for config in markets.games.configs)
        return min(filter(None, (longest, markets.max_cycles, markets.max_episode_steps)))

    def supports_discrete_actions(self) -> bool:
        return True

    def supports_continuous_actions(self) -> bool:
        return False

    def has_render(self, env: Any) -> bool:
        return env.markets.render_mode == "rgb_array"

    @staticmethod
    def render_callback(experiment: Any, env: Any, data: Any) -> Any:
        return env.render()

    @staticmethod
    def env_name() -> str:
        return "competing_bandits"
