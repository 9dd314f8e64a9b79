"""Finding out what stood between the market and an SB3 model's network in training."""

from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common import vec_env
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from competing_bandits_agents.rl.wrappers import ADVICE, CHANGING, check_wrappers, lacking, layers
from competing_bandits_env.checks import refusal
from competing_bandits_env.market.observation import N_ARM_FEATURES, N_OWN_FEATURES, is_observation

_PASS_IT = "Pass the one from training: from_sb3(model, normalize=VecNormalize.load(path, env))."


def trained_market(model: Any) -> dict[str, Any]:
    """What the environment noted on the observation space that the model was made for."""
    space, actions = model.observation_space, model.action_space
    _check_wrappers(model.get_env())
    n_arms = int(actions.n)
    if market := getattr(space, "market", None):
        if (n_arms, actions.start) != (market["n_arms"], 0):
            raise ValueError(
                f"This model's actions are {actions}, so a wrapper turned them into arms. {ADVICE}"
            )
        return market
    # A space that an earlier release made, or that a library or a wrapper has made anew.
    private = n_arms * N_ARM_FEATURES + N_OWN_FEATURES
    is_ours = isinstance(space, gymnasium.spaces.Box) and len(space.shape) == 1 and not actions.start
    extra = space.shape[0] - private - getattr(model.policy, "critic_features", 0) if is_ours else -1
    if not 0 <= extra < private or (space.low != 0).any() or (space.high != 1).any():
        raise ValueError(
            f"This model observes {space}, but a market of {n_arms} arms gives Box(0, 1, ({private},)). A "
            "wrapper has stacked frames, added features or rescaled them, or the model is not for this "
            f"market. {ADVICE}"
        )
    rest = None if model._last_obs is None else model._last_obs[:, private : private + extra]
    if (
        rest is not None
        and extra > 1
        and len(rest) > 1
        and (rest == np.eye(extra)[np.arange(len(rest)) % extra]).all()
    ):
        raise ValueError(f"This model's observations end with a wrapper's indicator of the agent. {ADVICE}")
    return {"n_arms": n_arms, "n_rivals": extra, "drift": False, "every_round": False}


def _check_wrappers(env: Any) -> None:
    check_wrappers(env, vec_env.VecFrameStack)
    if isinstance(getattr(env, "unwrapped", None), vec_env.SubprocVecEnv):
        for kind in CHANGING:
            if any(env.env_is_wrapped(kind)):
                raise lacking(f"a {kind.__name__}")


def training_normaliser(model: Any, given: Any, market: dict[str, Any]) -> Any:
    """The `VecNormalize` that scaled the model's observations, or None if none did."""
    if not (given is None or given is False or isinstance(given, vec_env.VecNormalize)):
        raise refusal("normalize", given, "a VecNormalize, such as VecNormalize.load(path, env), or False")
    own = [layer for layer in layers(model.get_env()) if isinstance(layer, vec_env.VecNormalize)]
    scalers: list[Any] = [each for each in (own if given is None else [given]) if each and each.norm_obs]
    if len(scalers) > 1:
        raise ValueError(f"This model's observations are scaled by two VecNormalize wrappers. {ADVICE}")
    if model.num_timesteps == 0:
        return scalers[0] if scalers else None
    # SB3 keeps the last observations that the network saw, and with a VecNormalize the unscaled ones too.
    seen, original = model._last_obs, model._last_original_obs
    off_policy = isinstance(model, OffPolicyAlgorithm)
    as_given = None if seen is None else is_observation(seen, market["n_arms"])
    if scalers:
        if as_given or (original is None and not off_policy):
            raise ValueError(
                "This model was trained on unscaled observations, but is given a VecNormalize. Pass "
                "normalize=False."
            )
        if scalers[0].obs_rms.count < 1:
            raise ValueError(f"This model's VecNormalize is a new one, with no statistics. {_PASS_IT}")
        as_given = original is None or is_observation(original, market["n_arms"])
    elif original is not None and (as_given is False or (as_given is None and given is None and not own)):
        if as_given is False and is_observation(original, market["n_arms"]):
            raise ValueError(
                "This model was trained on observations scaled by VecNormalize, which its file does not "
                f"hold. {_PASS_IT}"
            )
        if as_given is None:
            raise ValueError(
                f"This model {'may have been' if off_policy else 'was'} trained under VecNormalize, and "
                f"loading it with env= has erased whether that scaled its observations. {_PASS_IT} If they "
                "were not scaled, load it without env=, or pass normalize=False."
            )
    if as_given is False:
        raise ValueError(
            f"This model's last observations are not the market's, so a wrapper changed them. {ADVICE}"
        )
    return scalers[0] if scalers else None
