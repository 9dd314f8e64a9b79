import pytest
from scipy import stats

from competing_bandits_env import MarketConfig, make_policy, simulate
from competing_bandits_env.cli import main

FIELDS = ("market_share", "end_of_game", "regret", "total_reward", "regret_before")


@pytest.mark.parametrize("instance", ["uniform", lambda rng, n_arms: rng.random(n_arms)])
def test_neither_workers_nor_the_number_of_games_changes_a_game(instance):
    def run(n_games, workers):
        return simulate(
            ["TS", "DEG"], n_games, workers=workers, instance=instance, horizon=500, trajectories=50
        )

    whole = run(700, 1)
    for other in (run(700, 2), run(700, 7), run(33, 2)):
        part = whole.select(slice(other.n_games))
        assert all((getattr(part, name) == getattr(other, name)).all() for name in FIELDS)
        assert (part.trajectories.reputation == other.trajectories.reputation).all()


def test_a_fresh_seed_is_recorded():
    first, second = (simulate(["TS"], 5, seed=None) for _ in range(2))
    assert first.seed != second.seed
    assert (simulate(["TS"], 5, seed=first.seed).regret == first.regret).all()


def test_trajectories_are_kept_only_on_request():
    assert simulate(["TS", "DG"], 3).trajectories is None
    full, thin = (simulate(["TS", "DG"], 3, trajectories=every).trajectories for every in (True, 1000))
    assert thin.rounds.tolist() == [1000, 2000, 2020]
    assert (thin.share == full.share[:, thin.rounds - 1]).all()


@pytest.mark.parametrize("instance", [[0.5, 0.3], lambda rng, n_arms: rng.random(n_arms)])
def test_with_externalities_regret_is_against_the_oracle(instance):
    result, oracle = (
        simulate([name] * 2, 9, externality=1, instance=instance, trajectories=500)
        for name in ("ucb", "oracle")
    )
    assert (result.regret == oracle.total_reward - result.total_reward).all()
    assert (result.trajectories.regret == oracle.trajectories.reward - result.trajectories.reward).all()
    assert (result.select([7, 2]).regret == result.regret[[7, 2]]).all()
    assert (result.market_regret != result.regret).any() and "against the oracle" in str(result)


def test_details_account_for_the_whole_result():
    result = simulate(["TS", "DG"], 30, warm_start=0, details=True)
    gaps = result.means.max(axis=1, keepdims=True) - result.means
    assert (result.pulls.sum(axis=1) * gaps).sum(axis=1) == pytest.approx(result.regret)
    assert result.pulls.sum(axis=2) / 2000 == pytest.approx(result.market_share)
    assert (result.rewards.sum(axis=(1, 2)) == result.total_reward).all()


def test_summary_and_dataframe():
    result = simulate(["TS", make_policy("DG", label="mine")], 400)
    shares = result.market_share[:, 1]
    low, high = stats.norm.interval(0.95, shares.mean(), stats.sem(shares))
    mean, half_width = map(float, str(result).splitlines()[2].split()[-3::2])
    assert (mean, half_width) == pytest.approx((shares.mean(), (high - low) / 2), abs=0.003)
    assert f"firm\\_1 (mine) & {mean:.3f} $\\pm$ {half_width:.3f}" in result.to_latex()
    frame = result.to_dataframe()
    assert frame[frame.policy == "mine"].market_share.tolist() == shares.tolist()
    assert frame.groupby("game").regret.first().tolist() == result.regret.tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"firms": "thompson"}, "firms must be a list"),
        ({"n_games": 1.5}, "n_games must be a whole number"),
        ({"workers": 0}, "workers must be"),
        ({"seed": -1}, "seed must be"),
        ({"n_game": 1}, "Did you mean 'n_games'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        simulate(**{"firms": ["TS"]} | arguments)


def test_the_command_line_has_every_setting(capsys):
    config = MarketConfig(
        instance=[0.9, 0.5], horizon=70, warm_start=2, window=9, choice="softmax", choice_temperature=0.2,
        head_start=4, incumbent=1, incumbent_keeps="data", externality=0.5, externality_bias=[1, 3],
        externality_scope="firm", reputation="discounted", review_rate=[1, 0.5], loyalty=0.1, entry=[3, 0],
        data_sharing=0.3, drift=0.01,
    )  # fmt: skip
    options = [f"--{name.replace('_', '-')}={value}" for name, value in config.to_dict().items()]
    assert main(["play", "thompson", "greedy", "--n-games=50", "--seed=4", *options]) == 0
    assert capsys.readouterr().out.strip() == str(simulate(["thompson", "greedy"], 50, seed=4, config=config))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("play TS gredy", "Did you mean 'greedy'?"),
        ("play TS --horizn 5", "Did you mean '--horizon'?"),
        ("play TS --horizon 2.5", "horizon must be a whole number"),
        ("play TS --externality none --instance 0.5,nan", "instance[1] must be a number"),
        ("ply", "Did you mean 'play'?"),
    ],
)
def test_the_command_line_reports_mistakes(words, message, capsys):
    assert main(words.split()) == 2
    assert message in capsys.readouterr().err
