"""`get_state` and `set_state`. The answer is always what the environment did when it simply played on."""

import gymnasium
import numpy as np
import pytest

from competing_bandits_env import Player, batched, choice_rule, competing_bandits_v0, compiled, make_policy
from competing_bandits_env.envs.firm_slots import FirmSlots
from support import GRID, ID, SHORT, assert_same, run_python


@batched(memory=1)
def shifting(firms):
    firms.memory[:, 0] += firms.random() > firms.last_reward
    return firms.memory[:, 0].astype(int) % firms.n_arms


def single(**settings):
    return gymnasium.make(ID, **settings).unwrapped


def make_vec(**settings):
    return gymnasium.make_vec(ID, 3, **settings)


def vector_env(**settings):
    return competing_bandits_v0.vector_env(3, **settings)


def slots(**settings):
    return FirmSlots(vector_env(autoreset_mode="same_step", **settings))


FORMS = [single, competing_bandits_v0.parallel_env, make_vec, vector_env, slots]


def play(env, steps):
    """All that the learners are told, over the ends of games too."""
    told, rng = [], np.random.default_rng(0)
    for _ in range(steps):
        if hasattr(env, "agents"):
            told.append(
                env.step({agent: rng.integers(2) for agent in env.agents}) if env.agents else env.reset()
            )
        elif hasattr(env, "num_envs"):
            told.append(env.step(rng.integers(2, size=env.action_space.shape)))
        else:
            told.append(env.step(rng.integers(2)))
            told += [env.reset()] if told[-1][2] else []
    return repr(told) if not hasattr(env, "num_envs") else tuple(told)


def same(ours, theirs):
    assert_same(ours, theirs) if isinstance(ours, tuple) else np.testing.assert_equal(ours, theirs)


@pytest.mark.parametrize("make", FORMS)
@pytest.mark.parametrize(
    "settings",
    [
        *GRID,
        SHORT | {"n_firms": 3, "rivals": [shifting, ["ucb", "ppo_uniform"]], "max_episode_steps": 20},
        SHORT | {"view": "ranked", "stride": 0.5, "reward": "shaped", "render_mode": "ansi"},
        {"warm_start": 2, "ranges": {"horizon": (3, 25), "window": (1, 30)}},
    ],
)
def test_a_state_goes_on_alike_here_and_in_a_new_environment(make, settings):
    env, other = make(**settings), make(**settings)
    env.reset(seed=4)
    play(env, 11)
    state = env.get_state()
    expected = play(env, 70)
    for each in (env, other, other):
        each.set_state(state)
        assert each.get_state() == state
        same(play(each, 70), expected)


@pytest.mark.parametrize("make", FORMS)
def test_setting_a_state_returns_what_the_learners_last_saw(make):
    env = make(**SHORT)
    seen = env.reset(seed=4)
    state = env.get_state()
    play(env, 5)
    np.testing.assert_equal(env.set_state(state), seen)


def test_a_finished_game_stays_finished():
    env = single(**SHORT, max_cycles=1)
    env.reset(seed=0)
    env.step(0)
    state, following = env.get_state(), env.reset()
    env.set_state(state)
    with pytest.raises(RuntimeError, match="after the game ended"):
        env.step(0)
    np.testing.assert_equal(env.reset(), following)


@pytest.mark.parametrize("turns", [0, 4, 5, 12, 13, 14])
def test_the_turn_taking_form_resumes_within_a_round(turns):
    def take_turns(env, count):
        told = []
        for turn, agent in enumerate(env.agent_iter(count)):
            told.append((agent, env.last(), dict(env.rewards)))
            env.step(None if told[-1][1][2] else turn % 2)
        return repr(told)

    env, other = (competing_bandits_v0.env(n_firms=3, horizon=3, warm_start=1) for _ in range(2))
    env.reset(seed=0)
    take_turns(env, turns)
    other.set_state(env.get_state())
    assert take_turns(other, 99) == take_turns(env, 99) != "[]"


@pytest.mark.parametrize("make", FORMS[:4])
def test_games_that_began_under_earlier_settings_go_on_under_those(make):
    rule = choice_rule(lambda market: int(market.random() * 2))
    env = make(horizon=40, window=100, warm_start=1, choice=rule)
    env.reset(seed=0)
    play(env, 5)
    env.change_settings(horizon=9, window=3)
    other = make(horizon=9, window=3, warm_start=1, choice=rule)
    other.set_state(state := env.get_state())
    same(play(other, 90), play(env, 90))
    env.change_settings(choice="hardmax")
    with pytest.raises(ValueError, match="differs in: choice"):
        env.set_state(state)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"horizon": 31}, "horizon"),
        ({"n_arms": 9}, "n_arms"),
        ({"rivals": [make_policy("ucb", label="thompson")]}, "rivals"),
        ({"rivals": ["thompson(prior=(1, 2))"]}, "rivals"),
        ({"view": "ranked"}, "view"),
        ({"reward": "satisfaction"}, "reward"),
        ({"render_mode": "ansi"}, "render_mode"),
    ],
)
def test_a_state_from_another_market_is_refused_and_changes_nothing(change, named):
    env, other = single(**SHORT), single(**SHORT | change)
    env.reset(seed=0), other.reset(seed=1)
    before = other.get_state()
    with pytest.raises(ValueError, match=f"another market, which differs in: {named}"):
        other.set_state(env.get_state())
    assert other.get_state() == before
    with pytest.raises(ValueError, match="number of copies"):
        make_vec(**SHORT).set_state(env.get_state())


def test_like_rivals_that_are_numbered_differently_are_refused():
    """One has a policy for each rival, and the other a single policy for both."""
    env, other = single(rivals=["thompson"] * 2), single(n_firms=3)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="differs in: rivals"):
        other.set_state(env.get_state())


def test_every_damaged_state_is_refused():
    env = single(**SHORT)
    env.reset(seed=0)
    state = env.get_state()
    flipped = (state[:at] + bytes([state[at] ^ 4]) + state[at + 1 :] for at in range(len(state)))
    for damaged in (*flipped, *(state[:end] for end in range(len(state))), state + b"\0", None, state.hex()):
        with pytest.raises(ValueError, match=r"damaged|the bytes that get_state"):
            env.set_state(damaged)
    assert env.get_state() == state


def test_no_state_is_given_where_none_could_go_on():
    with pytest.raises(RuntimeError, match="before reset"):
        single().get_state()
    env = single(rivals=[lambda firm: 0], **SHORT)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=r"Python object.*copy\.deepcopy"):
        env.get_state()
    env = single(rivals=[compiled(lambda firm: 99 * firm.customers)], **SHORT)
    env.reset(seed=0)
    good = env.get_state()
    with pytest.raises(ValueError, match="got 99"):
        play(env, 5)
    with pytest.raises(RuntimeError):
        env.get_state()
    assert env.set_state(good)[1]["round"] == 0


def test_a_player_follows_its_environment_back():
    env = single(**SHORT | {"rivals": []})
    player, (observation, info) = Player("ucb", env), env.reset(seed=0)
    arms = []
    for step in range(24):
        if step == 12:
            state = env.get_state()
        if step == 18:
            observation, info = env.set_state(state)
        arms.append(player.act(observation, info))
        observation, *_, info = env.step(arms[-1])
    assert arms[12:18] == arms[18:]


def test_a_state_resumes_in_another_process(tmp_path):
    env = make_vec(rivals=[["thompson", "generalist"]])
    env.reset(seed=0)
    play(env, 30)
    (tmp_path / "state").write_bytes(env.get_state())
    program = f"""
        import gymnasium, pathlib
        envs = gymnasium.make_vec({ID!r}, 3, rivals=[["thompson", "generalist"]])
        envs.set_state(pathlib.Path("state").read_bytes())
        print(envs.step([1, 2, 3])[0].tolist())
    """
    assert run_python(program, cwd=tmp_path).strip() == str(env.step([1, 2, 3])[0].tolist())


@pytest.mark.parametrize("rival", ["greedy", "thompson"])
def test_a_default_game_takes_at_most_a_thousand_bytes(rival):
    sizes = []
    for count in (100, 200):
        envs = gymnasium.make_vec(ID, count, rivals=[rival])
        envs.reset(seed=0)
        sizes.append(len(envs.get_state()))
    assert (sizes[1] - sizes[0]) / 100 <= 1000
