"""`stride`, `reward="shaped"` and `view`, each against the plain environment stepped by hand."""

from fractions import Fraction

import gymnasium
import numpy as np
import pytest

from competing_bandits_env import arm_counts, competing_bandits_v0
from competing_bandits_env.market.observation import layout_of
from support import GRID, ID

LONGER = [settings | {"horizon": 120} for settings in GRID]


def rank_bounds(observation, n_arms, arm):
    """How many arms come before this one, and how many have the very same counts."""
    pulls, successes = (each.tolist() for each in arm_counts(observation, n_arms))
    keys = [(-Fraction(s + 1, p + 2), p) for p, s in zip(pulls, successes, strict=True)]
    return sum(key < keys[arm] for key in keys), keys.count(keys[arm])


def pair(settings, **options):
    envs = [competing_bandits_v0.parallel_env(**settings | own) for own in (options, {})]
    return envs, [env.reset(seed=3)[0] for env in envs]


@pytest.mark.parametrize("settings", LONGER)
def test_the_ranked_view_sorts_the_arms_and_an_action_is_a_place(settings):
    (ranked, plain), (seen, truth) = pair(settings, view="ranked")
    n_arms, rng = plain.n_arms, np.random.default_rng(0)
    at = layout_of(plain.config, plain.observation).positions()
    by_arm = np.array(
        [places for places in at.values() if len(places) == n_arms][: 3 + 3 * bool(plain.drift)]
    )
    others = np.setdiff1d(np.arange(plain.observation_size), by_arm)
    while plain.agents:
        assert (ranked.state() == plain.state()).all()
        places = {agent: rng.integers(n_arms) for agent in plain.agents}
        after, rewards, _, _, infos = ranked.step(places)
        for agent, place in places.items():
            ours, theirs, arm = seen[agent], truth[agent], infos[agent]["last_arm"]
            assert [rank_bounds(ours, n_arms, a)[0] <= a for a in range(n_arms)] == [True] * n_arms
            assert sorted(ours[by_arm].T.tolist()) == sorted(theirs[by_arm].T.tolist())
            assert (ours[others] == theirs[others]).all()
            if after[agent][at["served"]] and arm >= 0:
                assert (ours[by_arm[:, place]] == theirs[by_arm[:, arm]]).all()
        if any(after[agent][at["served"]] and infos[agent]["last_arm"] < 0 for agent in places):
            return  # the incumbent has just forgotten which arm it pulled
        seen, (truth, expected, *_) = after, plain.step({a: max(infos[a]["last_arm"], 0) for a in places})
        assert rewards == expected


def test_the_ranked_view_does_not_favour_an_arms_number():
    envs = gymnasium.make_vec(ID, 4000, view="ranked", instance=[0.5] * 4)
    envs.reset(seed=0)
    arms = envs.step(np.zeros(4000, int))[4]["last_arm"]
    assert np.bincount(arms) / 4000 == pytest.approx([0.25] * 4, abs=0.025)


@pytest.mark.parametrize("settings", LONGER)
def test_the_raw_view_has_the_last_result_and_the_firms_own_features(settings):
    (raw, plain), _ = pair(settings, view="raw")
    n_arms, rng = plain.n_arms, np.random.default_rng(0)
    n_rivals = layout_of(plain.config, plain.observation).n_rivals
    while plain.agents:
        arms = {agent: rng.integers(n_arms) for agent in plain.agents}
        (seen, *_), (truth, *_, infos) = raw.step(arms), plain.step(arms)
        for agent, info in infos.items():
            own, rivals = truth[agent][3 * n_arms :][:8], truth[agent][len(truth[agent]) - n_rivals :]
            expected = [*(np.arange(n_arms) == info["last_arm"]), info["last_reward"], *own, *rivals]
            assert seen[agent].tolist() == expected and seen[agent] in raw.observation_space(agent)


@pytest.mark.parametrize("settings", LONGER)
def test_a_stride_holds_every_learners_arm_until_time_is_up_or_a_rank_changes(settings):
    (strided, plain), (_, truth) = pair(settings, stride=0.25)
    config, rng, played, n_steps = plain.config, np.random.default_rng(0), 0, 0
    while strided.agents:
        arms = {
            a: rng.choice([rng.integers(config.n_arms), truth[a][: 3 * config.n_arms : 3].argmax()])
            for a in truth
        }
        seen, rewards, *_, infos = strided.step(arms)
        end, totals = infos["firm_0"]["round"], dict.fromkeys(arms, 0)
        limit = played + max((played - config.head_start - config.warm_start) // 4, 1)
        first = {a: rank_bounds(truth[a], config.n_arms, arms[a]) for a in arms}
        assert played < end <= limit
        for played in range(played + 1, end + 1):  # noqa: B020
            truth, paid, *_ = plain.step(arms)
            totals = {agent: totals[agent] + paid[agent] for agent in arms}
            now = {a: rank_bounds(truth[a], config.n_arms, arms[a]) for a in arms}
            # Among arms with the same counts, the lot decides the rank.
            is_sure = all(first[a][1] == now[a][1] == 1 for a in arms)
            if is_sure and played < min(limit, config.n_rounds):
                assert (now != first) == (played == end)
        assert rewards == totals and all((seen[agent] == truth[agent]).all() for agent in arms)
        n_steps += 1
    assert not plain.agents and n_steps < config.n_rounds - 20


@pytest.mark.parametrize("rival", ["thompson", "random"])
def test_a_stride_in_gymnasium_holds_the_arm_through_the_rivals_rounds(rival):
    market = {"rivals": [rival], "choice": "hardmax_random", "choice_epsilon": 0.5}
    strided, plain = gymnasium.make(ID, stride=0.25, **market), gymnasium.make(ID, **market)
    (seen, _), (truth, its_info), n_steps, done = strided.reset(seed=1), plain.reset(seed=1), 0, False
    while not done:
        arm, total, start = seen[:30:3].argmax(), 0, its_info["round"]
        seen, reward, done, _, info = strided.step(arm)
        while its_info["round"] < info["round"]:
            assert its_info["round"] < start + max((start - 20) // 4, 1)
            truth, paid, _, _, its_info = plain.step(arm)
            total += paid
        assert (reward, info) == (total, its_info) and (seen == truth).all()
        n_steps += 1
    assert n_steps < 100


@pytest.mark.parametrize("limit", [{}, {"max_cycles": 40}, {"max_episode_steps": 9}])
@pytest.mark.parametrize("stride", [0, 0.25])
@pytest.mark.parametrize("settings", LONGER)
def test_shaped_rewards_add_up_to_the_market_share(settings, stride, limit):
    settings = settings | limit | {"reward": "shaped", "stride": stride}
    for envs in (gymnasium.make_vec(ID, 5, **settings), competing_bandits_v0.vector_env(5, **settings)):
        envs.reset(seed=0)
        envs.action_space.seed(0)
        totals, n_games = 0.0, 0
        while n_games < 10:
            _, rewards, terminated, truncated, infos = envs.step(envs.action_space.sample())
            totals, ended = totals + rewards, terminated | truncated
            assert totals[ended] == pytest.approx(infos["market_share"][ended], abs=1e-12)
            totals[ended], n_games = 0, n_games + ended.sum()


def test_shaped_credit_arrives_in_the_warm_start():
    """After one review of the 20 to come, a success against a failure is a lead of 1/20."""
    env = competing_bandits_v0.parallel_env(instance=[1, 0], reward="shaped")
    env.reset(seed=0)
    rewards = [list(env.step({"firm_0": 0, "firm_1": 1})[1].values()) for _ in range(2)]
    assert rewards == [pytest.approx([0.55, 0.45]), pytest.approx([0.05, -0.05])]


def test_served_marks_the_firms_that_had_a_customer_within_a_stride():
    envs = competing_bandits_v0.vector_env(50, stride=0.5, choice="hardmax_random", choice_epsilon=0.2)
    (_, before), kinds = envs.reset(seed=0), set()
    for _ in range(35):
        infos = envs.step(np.zeros((50, 2), int))[4]
        assert (infos["served"] == (infos["customers"] > before["customers"])).all()
        before, kinds = infos, kinds | set(infos["served"].sum(axis=1).tolist())
    assert kinds == {1, 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "rank"}, "Did you mean 'ranked'"),
        ({"stride": -1}, "stride must be a number of at least 0 and at most 1"),
        ({"stride": 4}, "at most 1"),
        ({"reward": "shape"}, "Did you mean 'shaped'"),
    ],
)
def test_slips_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make(ID, **options)
