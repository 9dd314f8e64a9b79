"""The ends of the normalised score, in every named scenario: python scripts/anchors.py"""

import json

from competing_bandits_agents.rl.classics import rank_classics
from competing_bandits_env import MarketConfig, benchmark
from competing_bandits_env.experiments.anchors import ANCHORS_FILE
from competing_bandits_env.experiments.matchup import Matchup
from competing_bandits_env.policy.pools import make_pool
from competing_bandits_env.scenarios import ALL_SCENARIOS

N_GAMES, TUNING_STEPS = 20_000, 150_000


def tuned_classic(name: str) -> str:
    scenario = ALL_SCENARIOS[name]
    matchup = Matchup(MarketConfig(**scenario.settings), make_pool(scenario.rival))
    return rank_classics(matchup, TUNING_STEPS, seed=0)[0].label


def anchors(name: str, classic: str) -> dict[str, object]:
    floor, top = (benchmark(firm, N_GAMES, scenarios=[name]).score.share for firm in ("one_arm", classic))
    return {"floor": round(floor, 5), "top": round(top, 5), "classic": classic}


def write(classics: dict[str, str]) -> None:
    lines = (f'  "{name}": {json.dumps(anchors(name, classic))}' for name, classic in classics.items())
    ANCHORS_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    write({name: tuned_classic(name) for name in ALL_SCENARIOS})
