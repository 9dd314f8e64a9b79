import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

from competing_bandits_env import MarketConfig, Player, simulate
from competing_bandits_env.competing_bandits_v0 import env as aec_env
from competing_bandits_env.competing_bandits_v0 import parallel_env, vector_env
from competing_bandits_env.scenarios import ALL_SCENARIOS
from support import ID, SHORT, play_parallel, play_single

CHANGES = [
    {"horizon": 50, "window": 40, "head_start": 9, "incumbent": 1},
    {"choice": "softmax", "reputation": "discounted", "data_sharing": 0.5, "instance": "uniform"},
    {"horizon": 7, "window": 2, "review_rate": 0.5, "choice": "hardmax_random"},
]


def test_a_reset_with_new_settings_plays_that_markets_game():
    parallel, single = parallel_env(render_mode="ansi", **SHORT), gymnasium.make(ID, rivals=["ucb"], **SHORT)
    settings, firms = SHORT, ["discounted_index", "ucb"]
    for game, change in enumerate([{}, *CHANGES, {}]):
        settings = settings | change
        expected = simulate(firms, 5, seed=2, **settings).market_share[game] * settings["horizon"]
        parallel.change_settings(**change)
        single.unwrapped.change_settings(**change)
        assert play_parallel(parallel, firms, None if game else 2)[0] == pytest.approx(expected)
        assert play_single(single, firms[0], None if game else 2)[0] == pytest.approx(expected[0])
        assert f"of {parallel.config.n_rounds}" in parallel.render()


@pytest.mark.parametrize("make", [parallel_env, aec_env, lambda: gymnasium.make(ID), lambda: vector_env(2)])
def test_reset_takes_settings_as_options(make):
    env = make()
    env.reset(seed=0, options={"horizon": 12, "for_a_wrapper": 1})
    env.reset()
    assert env.unwrapped.current_configs()[0].horizon == 12
    for options, message in {
        "horizn": "Did you mean 'horizon'",
        "observation": "Unknown reset option",
        "autoreset_mode": "Unknown reset option",
        "seed": "Unknown reset option",
    }.items():
        with pytest.raises(ValueError, match=message):
            env.reset(options={options: 1})


@pytest.mark.parametrize("change", CHANGES)
def test_episodes_under_way_keep_their_settings(change):
    changed, kept = (vector_env(4, rivals=["TS"], autoreset_mode="same_step", **SHORT) for _ in range(2))
    changed.reset(seed=0), kept.reset(seed=0)
    for step in range(32):
        if step == 10:
            changed.change_settings(**change)
            changed = pickle.loads(pickle.dumps(changed))
        arms = np.full((4, 1), step % 3)
        assert (changed.step(arms)[0] == kept.step(arms)[0]).all()
    changed.step(arms)
    fresh = vector_env(4, rivals=["TS"], **SHORT | change)
    fresh.reset(seed=0), fresh.reset()
    for step in range(9):
        arms = np.full((4, 1), step % 3)
        assert (changed.step(arms)[0] == fresh.step(arms)[0]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_arms": 3}, "n_arms cannot change .* it is 10, and would be 3"),
        ({"instance": [0.5, 0.4]}, "n_arms cannot change"),
        ({"n_firms": 3}, "n_firms cannot change"),
        ({"drift": 0.1}, "drift is on cannot change"),
        ({"externality": 1}, "externality cannot change"),
        ({"entry": [0, 4]}, "entry is late cannot change"),
        ({"ranges": {"n_arms": (2, 20)}}, "n_arms cannot change"),
        ({"ranges": {"horizon": (9, 3)}}, "from low to high"),
        ({"ranges": {"horizon": (0, 3)}}, "In ranges: horizon must be"),
        ({"ranges": {"horizon": (1.5, 3)}}, "two whole numbers"),
        ({"ranges": {"horizon": 5}}, "two numbers"),
        ({"ranges": {"horizon": (1, 5)}, "horizon": 3}, "both as a setting and in ranges"),
        ({"ranges": {"horizn": (1, 5)}}, "Did you mean 'horizon'"),
        ({"ranges": {"horizon": [30, 200]}}, "could be an interval or two values"),
        ({"ranges": {"horizon": {"interval": [1, 2, 3]}}}, "from low to high"),
        ({"ranges": {"horizon": {"low": 1, "high": 2}}}, "two numbers"),
        ({"ranges": {"horizon": range(1, 10**30)}}, "In ranges: horizon must be"),
        ({"ranges": {"horizon": (1, 10**18)}}, "In ranges: horizon must be"),
        ({"window": 0}, "window must be"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused_and_changes_nothing(change, message):
    env = parallel_env(**SHORT)
    with pytest.raises(ValueError, match=message):
        env.change_settings(**change)
    assert play_parallel(env, ["TS", "DG"], 0)[0] / 30 == pytest.approx(
        simulate(["TS", "DG"], 1, **SHORT).market_share[0]
    )


def test_each_episode_draws_from_the_ranges():
    ranges = {
        "horizon": (10, 49),
        "drift": (0, 0.1),
        "instance": ["uniform", "heavy_tail"],
        "window": range(5, 30, 10),
    }
    envs = gymnasium.make_vec(ID, 4000, ranges=ranges)
    assert envs.single_observation_space.shape == (68,)
    envs.reset(seed=0)
    first = envs.current_configs()
    horizons, drifts = (np.array([getattr(each, name) for each in first]) for name in ("horizon", "drift"))
    assert set(horizons) == set(range(10, 50)) and {each.window for each in first} == {5, 15, 25}
    assert np.quantile(drifts, [0, 0.25, 1]) == pytest.approx([0, 0.025, 0.1], abs=0.003)
    assert abs(np.corrcoef(horizons, drifts)[0, 1]) < 0.12
    envs.reset()
    assert np.mean(horizons == [each.horizon for each in envs.current_configs()]) < 0.06
    envs.reset(options={"horizon": 7})
    assert {each.horizon for each in envs.current_configs()} == {7} and "horizon" not in envs.ranges


def test_a_drawn_market_is_the_one_that_is_played():
    made = gymnasium.make(ID, rivals=["greedy"], ranges={"horizon": (5, 60), "loyalty": (0, 0.5)})
    env = gymnasium.make(EnvSpec.from_json(made.spec.to_json()))
    player = Player("TS", env)
    for game in range(6):
        (observation, info), total, done = env.reset(seed=None if game else 4), 0, False
        while not done:
            observation, reward, done, _, info = env.step(player.act(observation, info))
            total += reward
        (config,) = env.unwrapped.current_configs()
        expected = simulate(["TS", "greedy"], 6, seed=4, config=config).market_share[game, 0]
        assert total / config.horizon == expected == info["market_share"]


@pytest.mark.parametrize("scenario", ALL_SCENARIOS.values(), ids=ALL_SCENARIOS)
def test_each_scenario_is_one_market_in_every_form(scenario):
    expected = simulate(["bayes_index", *scenario.rivals], 1, seed=1, **scenario.settings)
    won = expected.market_share[0, 0] * expected.config.horizon
    for env in (gymnasium.make(scenario.id), gymnasium.make(ID, scenario=scenario.name)):
        assert play_single(env, "bayes_index", 1)[0] == pytest.approx(won)
        assert env.unwrapped.observation == scenario.observation
    env = parallel_env(scenario=scenario.name)
    assert play_parallel(env, expected.labels, 1)[0][0] == pytest.approx(won)


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_a_scenarios_id_is_that_scenario_with_any_keyword(make):
    def played(*name, **keywords):
        made = make(*name, **keywords)
        env = make(EnvSpec.from_json(made.spec.to_json())).unwrapped
        env.reset(seed=0)
        return env.current_configs()[0], env.current_rivals()[0]

    tiny, name = MarketConfig(n_arms=3, warm_start=5, horizon=10), "CompetingBandits-Tiny-v0"
    assert played(name, scenario="Medium") == (MarketConfig(horizon=200), ["greedy"])
    assert played(name, n_firms=3) == (tiny.replace(n_firms=3), ["greedy"] * 2)
    assert played(name, entry=[0, 0, 4]) == (tiny.replace(entry=[0, 0, 4]), ["greedy"] * 2)
    assert played(name, ranges={"horizon": [7]}, rivals=["ucb"]) == (tiny.replace(horizon=7), ["ucb"])
    assert played(name, instance=[0.1, 0.2])[0].n_arms == 2
    assert played("CompetingBandits-HMR-v0", choice="softmax")[0] == MarketConfig(choice="softmax")
    with pytest.raises(ValueError, match="scenario and config"):
        make(name, config=MarketConfig(horizon=7))


@pytest.mark.parametrize("make", [parallel_env, aec_env, vector_env, lambda **k: gymnasium.make(ID, **k)])
@pytest.mark.parametrize("error", [TypeError, ValueError])
def test_an_unknown_keyword_is_both_kinds_of_error(make, error):
    with pytest.raises(error, match=r"unexpected keyword argument 'horizn'.*Did you mean 'horizon'"):
        make(horizn=5)


@pytest.mark.parametrize(
    ("given", "drawn"),
    [
        ((3, 6), {3, 4, 5, 6}),
        ({"interval": [3, 6]}, {3, 4, 5, 6}),
        ({"values": [3, 6]}, {3, 6}),
        (range(3, 7, 3), {3, 6}),
        ([3, 6, 9], {3, 6, 9}),
    ],
)
def test_a_range_means_the_same_in_a_saved_spec(given, drawn):
    made = gymnasium.make_vec(ID, 100, ranges={"horizon": given})
    for envs in (made, gymnasium.make_vec(EnvSpec.from_json(made.spec.to_json()))):
        envs.reset(seed=0)
        assert {each.horizon for each in envs.current_configs()} == drawn


def test_a_huge_range_is_never_listed():
    made = gymnasium.make(ID, ranges={"horizon": range(1, 10**9, 2)})
    env = gymnasium.make(EnvSpec.from_json(made.spec.to_json()))
    env.reset(seed=0)
    assert env.unwrapped.current_configs()[0].horizon % 2 == 1


def test_tuples_draw_the_markets_that_they_drew_in_0_2():
    envs = vector_env(
        4, ranges={"horizon": (10, 50), "loyalty": (0, 0.5), "instance": ["heavy_tail", "uniform"]}
    )
    envs.reset(seed=0)
    drawn = [(each.horizon, each.loyalty, each.instance) for each in envs.current_configs()]
    assert drawn == [
        (20, 0.367431640625, "uniform"),
        (19, 0.017333984375, "heavy_tail"),
        (32, 0.124755859375, "uniform"),
        (47, 0.439697265625, "uniform"),
    ]


def test_there_is_no_one_config_while_settings_are_drawn():
    envs = vector_env(2, n_arms=4, ranges={"horizon": (5, 25)})
    with pytest.raises(AttributeError, match="each episode draws its own horizon"):
        simulate(["TS", "DG"], config=envs.config)
    assert envs.n_arms == 4
    envs.change_settings(horizon=7)
    assert envs.config == MarketConfig(n_arms=4, horizon=7)


def test_arguments_that_are_not_settings_are_set_or_refused():
    envs = vector_env(2)
    envs.reset(options={"workers": 2})
    assert envs.workers == 2
    with pytest.raises(ValueError, match="Unknown reset option 'workers'"):
        parallel_env().reset(options={"workers": 2})
    for env, name, value in (
        (envs, "autoreset_mode", "same_step"),
        (envs, "scenario", "Tiny"),
        (aec_env(), "render_mode", "ansi"),
    ):
        with pytest.raises(ValueError, match=f"{name} is fixed"):
            setattr(env, name, value)
