"""A whole game as an animated GIF."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from competing_bandits_env.checks import check_choice, check_count, check_seed
from competing_bandits_env.envs.rendering.picture import Image, draw_picture
from competing_bandits_env.envs.rendering.scene import history_step, take_scene
from competing_bandits_env.files import atomic_path
from competing_bandits_env.market.config import MarketConfig, resolve_config
from competing_bandits_env.market.limits import MAX_FRAMES, MAX_GAMES
from competing_bandits_env.policy import PolicyLike
from competing_bandits_env.policy.games import Games
from competing_bandits_env.policy.registry import make_policies
from competing_bandits_env.policy.replay import check_repeatable

_FRAME_MS, _LAST_FRAME_MS = 120, 2500


def write_gif(
    firms: Sequence[PolicyLike],
    path: str | os.PathLike[str],
    *,
    seed: int | None = 0,
    game: int = 0,
    frames: int = 60,
    comment: str = "",
    config: MarketConfig | None = None,
    **settings: Any,
) -> None:
    """Animate game number `game` of `simulate(firms, seed=seed, **settings)` in at most `frames` frames.

    `comment` goes into the file's metadata.
    """
    check_choice("The file's suffix", Path(path).suffix.lower(), [".gif"])
    policies = make_policies("firms", firms)
    config = resolve_config(config, settings, len(policies))
    # Most games are decided early, so the frames start close together.
    steps = np.linspace(0, 1, check_count("frames", frames, 1, MAX_FRAMES) + 1)[1:] ** 2
    check_repeatable(policies, [config])
    games = Games(config, [[policy] for policy in policies], trace_every=history_step)
    games.start(check_seed(seed), check_count("game", game, 0, MAX_GAMES))
    pictures = []
    for last_round in np.unique(np.ceil(steps * config.n_rounds).astype(int)):
        games.play_until(last_round)
        pictures.append(Image.fromarray(draw_picture(take_scene(games))))
    # One palette for all frames lets each store only what changed.
    palette = pictures[-1].quantize(48, Image.Quantize.MAXCOVERAGE)
    first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
    with atomic_path(path) as partial:
        durations = [_FRAME_MS] * len(rest) + [_LAST_FRAME_MS]
        first.save(partial, save_all=True, append_images=rest, duration=durations, loop=0, comment=comment)
