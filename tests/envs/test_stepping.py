import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from competing_bandits_agents.classic import POLICIES as CLASSIC
from competing_bandits_env import competing_bandits_v0, make_policy, simulate
from support import ID, SHORT, markets, play_parallel, play_single

POLICIES = [*sorted({kind.names[0] for kind in CLASSIC.values()}), "greedy(ties=first)", "ppo_uniform"]
BAD_ACTIONS = [-1, 10, 2**70, 1.0, np.float32(1), float("nan"), None, "1", [1], np.array([1, 2])]


@settings(max_examples=150)
@given(markets(), st.integers(0, 2**32), st.data())
def test_all_interfaces_play_the_same_games(config, seed, data):
    """Even with random policies, whose draws depend on the seed and the round alone."""
    firms = [make_policy(data.draw(st.sampled_from(POLICIES))) for _ in range(config.n_firms)]
    customers = simulate(firms, 2, seed=seed, config=config).market_share * config.horizon
    parallel = competing_bandits_v0.parallel_env(config=config)
    single = gymnasium.make(ID, rivals=firms[1:], config=config)
    for game, game_seed in enumerate([seed, None]):
        totals, observations = play_parallel(parallel, firms, game_seed)
        total, observation = play_single(single, firms[0], game_seed)
        assert totals == pytest.approx(customers[game])
        assert total == totals[0]
        assert (observation == observations["firm_0"]).all()


@pytest.mark.parametrize("bad", BAD_ACTIONS, ids=repr)
def test_a_refused_action_changes_nothing(bad):
    parallel, twin = (competing_bandits_v0.parallel_env(**SHORT) for _ in range(2))
    aec = competing_bandits_v0.env(**SHORT)
    single, single_twin = (gymnasium.make(ID, **SHORT) for _ in range(2))
    for env in (parallel, twin, aec, single, single_twin):
        env.reset(seed=1)
    with pytest.raises(ValueError, match="The action of firm_1 must be a whole number from 0 to 9; got"):
        parallel.step({"firm_0": 3, "firm_1": bad})
    with pytest.raises(ValueError, match="The action of firm_0 must be a whole number from 0 to 9; got"):
        aec.step(bad)
    with pytest.raises(ValueError, match="The action must be a whole number from 0 to 9; got"):
        single.step(bad)
    for env in (parallel, twin):
        env.step({"firm_0": 1, "firm_1": 2})
    aec.step(1)
    aec.step(2)
    assert (parallel.state() == twin.state()).all() and (aec.state() == twin.state()).all()
    assert (single.step(1)[0] == single_twin.step(1)[0]).all()


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"firm_0": 1}, "The action of firm_1 is missing"),
        ({"firm_0": 1, "firm_1": 1, "firm_2": 1}, "Unknown agent 'firm_2'"),
        ([1, 1], "actions must be a dict"),
        (None, "actions must be a dict"),
    ],
)
def test_actions_must_name_exactly_the_firms(actions, message):
    env = competing_bandits_v0.parallel_env()
    env.reset()
    with pytest.raises(ValueError, match=message):
        env.step(actions)


@pytest.mark.parametrize(
    "action", [3, np.int64(3), np.uint8(3), np.array(3), np.array(3, np.int32)], ids=repr
)
def test_every_kind_of_integer_is_an_action(action):
    parallel, aec, single = (
        competing_bandits_v0.parallel_env(),
        competing_bandits_v0.env(),
        gymnasium.make(ID),
    )
    for env in (parallel, aec, single):
        env.reset()
    aec.step(action)
    aec.step(action)
    infos = [
        parallel.step(dict.fromkeys(parallel.agents, action))[4]["firm_0"],
        aec.last()[4],
        single.step(action)[4],
    ]
    assert [info["last_arm"] for info in infos] == [3, 3, 3]


@pytest.mark.parametrize(
    ("make", "actions"),
    [
        (competing_bandits_v0.parallel_env, [{"firm_0": 0}]),
        (competing_bandits_v0.env, [0, None]),
        (lambda **settings: gymnasium.make(ID, **settings), [0]),
    ],
)
def test_a_step_needs_a_game_under_way(make, actions):
    env = make(n_firms=1, warm_start=0, horizon=1)
    with pytest.raises(RuntimeError, match=r"before reset\(\)"):
        env.step(actions[0])
    env.reset()
    for action in actions:
        env.step(action)
    with pytest.raises(RuntimeError, match="after the game ended"):
        env.step(actions[0])


def test_one_gymnasium_step_is_one_customer_served():
    env = gymnasium.make(ID, rivals=["greedy"], choice="hardmax_random", choice_epsilon=1, horizon=200)
    env.reset(seed=0)
    steps = [env.step(0)]
    while not steps[-1][2]:
        steps.append(env.step(0))
    assert [step[4]["customers"] for step in steps] == list(range(1, len(steps) + 1))
    assert [step[1] for step in steps] == [0] * 20 + [1] * (len(steps) - 20)
    assert 90 < len(steps) < 150


def test_a_firm_that_is_never_chosen_gets_an_episode():
    env = gymnasium.make(ID, rivals=["oracle"], instance=[1, 1], warm_start=0, head_start=5, incumbent=1)
    observation, _ = env.reset(seed=0)
    assert env.observation_space.contains(observation)
    _, reward, terminated, truncated, info = env.step(0)
    assert (reward, terminated, truncated, info["customers"]) == (0, True, False, 0)


@pytest.mark.parametrize(("limit", "flags"), [(10, (False, True)), (33, (True, False)), (99, (True, False))])
def test_only_max_cycles_truncates(limit, flags):
    env = gymnasium.make(ID, max_cycles=limit, **SHORT)
    env.reset(seed=0)
    while not any((step := env.step(0))[2:4]):
        pass
    assert step[2:4] == flags
    assert step[4]["round"] == min(limit, 33)


def test_a_rival_that_fails_mid_step_forces_a_reset():
    def fails(firm):
        return 0 if firm.customers < 1 else 99

    with pytest.raises(ValueError, match="got 99"):  # in its trial games, which a shared policy is spared
        gymnasium.make(ID, rivals=[fails])
    env = gymnasium.make(ID, rivals=[make_policy(fails, shared=True)])
    env.reset(seed=0)
    with pytest.raises(ValueError, match="got 99"):
        env.step(0)
    with pytest.raises(RuntimeError, match=r"Call reset\(\)"):
        env.step(0)
    assert env.reset(seed=0)[1]["round"] == 0
