import gymnasium
import numpy as np
import pygame
import pytest
from pettingzoo.test import render_test
from PIL import Image, ImageColor

from competing_bandits_agents.rl import MarketVecEnv
from competing_bandits_env import competing_bandits_v0
from competing_bandits_env.cli import main
from competing_bandits_env.envs.rendering import picture
from support import GRID, ID, SHORT

ONE_SIDED = {"instance": [0.0, 1.0], "horizon": 10, "warm_start": 2}


@pytest.mark.parametrize("settings", [{}, *GRID[1:3], {"n_firms": 30, "n_arms": 300, "horizon": 10**8}])
def test_pettingzoos_render_test(settings):
    render_test(lambda render_mode: competing_bandits_v0.env(render_mode=render_mode, **settings))


def first_frames(mode, **settings):
    """From each kind of environment, straight after the reset and after one step."""
    many = competing_bandits_v0.vector_env(2, render_mode=mode, **settings)
    for env in (
        *(make(ID, render_mode=mode, **settings) for make in (gymnasium.make, gymnasium.make_vec)),
        many,
    ):
        env.reset(seed=0)
        yield env.render()
        env.step(env.action_space.sample())
        yield env.render()
    for make in (competing_bandits_v0.parallel_env, competing_bandits_v0.env):
        env = make(render_mode=mode, **settings)
        env.reset(seed=0)
        yield env.render()
    env.close()


@pytest.mark.parametrize("mode", ["rgb_array", "human", "ansi"])
@pytest.mark.parametrize("settings", [{}, {"horizon": 10**6}])
def test_a_game_with_no_history_yet_is_drawn(mode, settings):
    for frames in first_frames(mode, **settings):
        for frame in frames if isinstance(frames, tuple | list) else [frames]:
            if mode == "rgb_array":
                assert frame.shape == (400, 640, 3) and frame.min() < 50
            else:
                assert frame is None if mode == "human" else frame.startswith("Round ")


def lost_game(render_mode):
    env = gymnasium.make(ID, rivals=["oracle"], render_mode=render_mode, **ONE_SIDED)
    env.reset(seed=0)
    env.step(0)
    assert env.step(0)[2]
    return env


def test_text_shows_the_rounds_that_ran_inside_a_step():
    assert lost_game("ansi").render().splitlines() == [
        "Round 12 of 12: competition",
        "  arm            0    1",
        "  true means  0.00 1.00",
        "firm_0: reputation 0.00, market share 0%",
        "  beliefs     0.25 0.50",
        "  reputation  " + "▁" * 12,
        "  customers   " + "." * 12,
        "firm_1 (oracle): reputation 1.00, market share 100%",
        "  beliefs     0.50 0.93",
        "  reputation  " + "█" * 12,
        "  customers   .." + "#" * 10,
    ]


def test_the_picture_gives_the_customers_to_the_winner():
    strip = lost_game("rgb_array").render()[221, 41:439]
    winners = (strip == ImageColor.getrgb(picture._COLOURS[1])).all(axis=1)
    assert winners.mean() == pytest.approx(10 / 12, abs=0.01) and winners[-1]


def test_the_window_shows_the_picture_and_can_be_closed():
    env = lost_game("human")
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert (shown == lost_game("rgb_array").render()).all()
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    env.reset()
    env.step(0)
    assert not pygame.display.get_init()
    env.close()


def test_vector_envs_render_each_copy():
    envs, sb3 = gymnasium.make_vec(ID, 2, render_mode="rgb_array"), MarketVecEnv(2, render_mode="rgb_array")
    envs.reset(seed=0)
    sb3.reset()
    first, second = envs.render()
    assert (first != second).any() and sb3.render().shape == (800, 640, 3)


def test_nothing_is_recorded_when_rendering_is_off():
    env = gymnasium.make(ID, **SHORT)
    env.reset()
    assert env.unwrapped.games.games["trace_reputation"].size == 0
    with pytest.warns(UserWarning, match="no render_mode"):
        assert env.render() is None


def test_the_gif_ends_on_the_finished_game(tmp_path):
    out = tmp_path / "game.gif"
    words = f"render oracle random --frames 5 --instance 0,1 --horizon 80 --out {out}"
    assert main(words.split()) == 0
    with Image.open(out) as gif:
        assert gif.n_frames == 5
        gif.seek(4)
        last = np.array(gif.convert("RGB")).astype(int)
    assert np.abs(last[221, 430] - ImageColor.getrgb(picture._COLOURS[0])).max() < 20
