"""`competing-bandits train`, and the command that it suggests."""

import shlex
from pathlib import Path

import pytest

from competing_bandits_env import MarketConfig
from competing_bandits_env.cli import main, play

RULES = """
def means(rng, n_arms, top=1.0): return top * rng.random(n_arms)
def second(firm): return 1
"""
MARKETS = {
    "": {},
    "--n-firms 1": {"n_firms": 1},
    "--n-firms 3 --seat 2 --head-start 5 --incumbent 1": {"n_firms": 3, "head_start": 5, "incumbent": 1},
    "--instance 0.5,0.25 --review-rate 1,0.5": {"instance": [0.5, 0.25], "review_rate": [1, 0.5]},
    "--choice 'softmax(temperature=0.2)'": {"choice": "softmax", "choice_temperature": 0.2},
    "--externality none --observation public --drift 1e-5": {"drift": 0.00001},
    "--externality 1 --n-arms 2 --externality-bias [1,2] --rivals rules.py:second greedy": {
        "externality": 1,
        "n_arms": 2,
        "externality_bias": [1, 2],
    },
    "--ppo n_envs=4 n_steps=8": {},
}


@pytest.fixture
def suggested(tmp_path, monkeypatch, capsys):
    """Train, run the suggested command, and give the result of its games."""
    monkeypatch.chdir(tmp_path)
    Path("rules.py").write_text(RULES, encoding="utf-8")
    results, simulate = [], play.simulate

    def spy(*arguments, **options):
        results.append(simulate(*arguments, **options))
        return results[-1]

    def run(words):
        assert main(shlex.split(f"train --steps 32 --eval-games 4 --horizon 10 {words}")) == 0
        command = capsys.readouterr().out.split("Play it with: competing-bandits")[1]
        assert main([*shlex.split(command), "--n-games", "2"]) == 0
        return results[-1]

    monkeypatch.setattr(play, "simulate", spy)
    return run


@pytest.mark.parametrize("words", MARKETS)
def test_the_suggested_command_plays_the_firm_in_its_market(words, suggested):
    result = suggested(words)
    assert result.config == MarketConfig(horizon=10, **MARKETS[words])
    assert result.labels.index("firm") == (2 if "--seat" in words else 0)


def test_the_suggested_command_keeps_the_users_instance(suggested):
    assert str(suggested("--instance 'rules.py:means(top=0.5)'").config.instance) == "means(top=0.5)"
