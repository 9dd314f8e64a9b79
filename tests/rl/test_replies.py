from statistics import NormalDist

import pandas as pd
import pytest

from competing_bandits_agents.rl import TrainedFirm, exploitability, index, psro, replies
from competing_bandits_agents.rl.search import Search
from competing_bandits_env import MarketConfig, make_policy, simulate
from competing_bandits_env.cli import main
from competing_bandits_env.experiments.matchup import Matchup
from competing_bandits_env.policy.pools import make_pool

SMALL = {"steps": 200, "horizon": 40, "n_games": 3000}


def test_the_gain_is_the_replys_share_less_the_policys_own():
    found = exploitability("random", **SMALL, n_firms=3)
    share = simulate([found.best.policy, "random", "random"], 20_000, horizon=40).market_share[:, 0].mean()
    assert found.gain.low > 0.4 and found.gain.mean == pytest.approx(share - 1 / 3, abs=0.04)
    assert "lower bound" in str(found)


def test_nothing_is_gained_on_the_oracle():
    found = exploitability("oracle", **SMALL)
    assert tuple(found.gain) == (0, 0, 0) and found.best.gain.high < -0.1


def test_each_role_is_tried_and_a_trained_firm_is_also_trained_on():
    found = exploitability("ppo_heavy_tail", **SMALL, head_start=100)
    shares = {(reply.role, reply.policy.label): reply.share for reply in found.replies}
    assert shares["entrant", "entrant-trained-on"] < 0.3 < 0.7 < shares["incumbent", "incumbent"]


def test_the_command_takes_a_mix(capsys):
    words = "exploitability random oracle --steps 200 --horizon 40 --n-games 500 --weights 1"
    assert main(words.split()) == 2 and "one for each" in capsys.readouterr().err
    assert main([*words.split(), "0"]) == 0
    assert "Exploitability: 0.4" in capsys.readouterr().out


def test_a_population_becomes_harder_to_exploit_and_a_longer_run_trains_only_what_is_new(
    tmp_path, monkeypatch
):
    first = psro(tmp_path, ["random", "ucb"], iterations=2, progress=False, **SMALL)
    early, late = (each.exploitability.gain for each in first.iterations)
    assert early.low > 0.2 and late.mean < 0.05
    assert [policy.label for policy in first.equilibrium] == [
        first.iterations[0].exploitability.best.policy.label
    ]

    with monkeypatch.context() as patch:
        patch.delattr(Search, "learn_until")
        assert str(psro(tmp_path, ["random", "ucb"], iterations=2, progress=False, **SMALL)) == str(first)
    words = f"psro random ucb --out {tmp_path} --iterations 3 --steps 200 --horizon 40 --n-games 3000"
    assert main(words.split()) == 0
    table = pd.read_csv(tmp_path / "iterations.csv").groupby("iteration")
    assert table.weight.sum().tolist() == pytest.approx([1, 1, 1], abs=1e-3)
    assert table.exploitability.first()[:2].tolist() == pytest.approx([early.mean, late.mean])
    assert main([*words.split(), "--seed", "1"]) == 2


def test_a_population_can_start_from_an_earlier_runs_reply(tmp_path):
    poor = TrainedFirm(index.imitation(6, (1, 1), 1, "private"))
    found = {}
    for name in ("reply-0", "earlier"):
        poor.save(tmp_path / name / "firm.safetensors")
        start = [tmp_path / name / "firm.safetensors"]
        found[name] = psro(tmp_path / f"from {name}", start, iterations=2, progress=False, **SMALL)
    assert found["reply-0"].tournament.payoffs.tolist() == found["earlier"].tournament.payoffs.tolist()
    labels = [reply.policy.label for reply in found["reply-0"].iterations[0].exploitability.replies]
    assert labels[0] == "reply-0 (2)"


def test_a_reply_joins_a_population_in_which_another_policy_has_its_label(tmp_path):
    plain = psro(tmp_path / "plain", ["random"], iterations=2, progress=False, **SMALL)
    taken = plain.equilibrium[0].label
    found = psro(
        tmp_path / "run", [make_policy("random", label=taken)], iterations=2, progress=False, **SMALL
    )
    assert found.tournament.rows == (taken, f"{taken} (2)")
    assert found.iterations[1].exploitability.gain == plain.iterations[1].exploitability.gain


def test_replies_of_one_label_are_all_measured_and_share_the_error_rate():
    mix = make_pool("greedy")
    matchup = Matchup(MarketConfig(horizon=20), mix)

    def measured(names):
        found = {"firm": [make_policy(name, label="reply") for name in names]}
        return replies.measure(found, {"firm": matchup}, {"firm": mix}, 0, 20_000).replies

    (alone,), together = measured(["TS", "TS"]), measured(["TS", "DEG", "ucb", "random"])
    wider = NormalDist().inv_cdf(0.05 / 8) / NormalDist().inv_cdf(0.05 / 2)
    assert len(together) == 4 and together[0].gain.mean == alone.gain.mean
    assert together[0].gain.half_width / alone.gain.half_width == pytest.approx(wider, rel=0.02)


def test_each_role_replies_to_the_others_mix(tmp_path):
    found = psro(tmp_path, ["thompson", "greedy"], iterations=1, progress=False, **SMALL, head_start=200)
    mixes = {role: [policy.label for policy in mix] for role, mix in found.iterations[0].mixes.items()}
    assert mixes["entrant"] == ["greedy"]
    for reply in found.iterations[0].exploitability.replies:
        firms = [mixes["incumbent"][0], reply.policy] if reply.role == "entrant" else [reply.policy, "greedy"]
        shares = simulate(firms, 10_000, horizon=40, head_start=200).market_share.mean(axis=0)
        assert reply.share == pytest.approx(shares[int(reply.role == "entrant")], abs=0.03)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"iterations": 41}, "iterations must be"),
        ({"n_firms": 1}, "n_firms must be"),
        ({"n_firms": 3, "head_start": 5}, "takes two firms"),
        ({"n_firms": 8, "iterations": 30}, "line-ups"),
    ],
)
def test_what_psro_cannot_finish_is_refused_at_once(arguments, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        psro(tmp_path / "run", **arguments)
    assert not (tmp_path / "run").exists()
