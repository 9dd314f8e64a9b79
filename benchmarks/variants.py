"""The speed of each setting and of users' rules, beside the default market: python benchmarks/variants.py"""

from typing import Any

from timing import rates, show, simulated_rounds

from competing_bandits_env import choice_rule, index_policy, reputation_rule


@choice_rule
def own_hardmax(market: Any) -> int:
    top, n_tied, best = -1.0, 0, 0
    for firm in range(market.n_firms):
        if market.open[firm] and market.reputations[firm] >= top:
            n_tied = n_tied + 1 if market.reputations[firm] == top else 1
            top = market.reputations[firm]
            if n_tied == 1 or market.random() * n_tied < 1:
                best = firm
    return best


@reputation_rule(memory=102)
def own_window(review: Any) -> float:
    memory = review.memory
    count = int(memory[100])
    memory[101] += review.reward - memory[count % 100]
    memory[count % 100], memory[100] = review.reward, count + 1
    return memory[101] / min(count + 1, 100)


@index_policy
def own_greedy(firm: Any, arm: int) -> float:
    return (firm.successes[arm] + 1) / (firm.pulls[arm] + 2)


SETTINGS: list[dict[str, Any]] = [
    {"reputation": "discounted"},
    {"reputation": "bayesian_average"},
    {"review_rate": 0.5},
    {"loyalty": 0.05},
    {"entry": [0, 200]},
    {"data_sharing": 0.5},
    {"drift": 0.005},
    {"choice": own_hardmax},
    {"reputation": own_window},
]


def main() -> None:
    jobs = {"Defaults": simulated_rounds(["greedy"] * 2, 4000)}
    for settings in SETTINGS:
        name = ", ".join(f"`{key}={value!r}`" for key, value in settings.items())
        jobs[name] = simulated_rounds(["greedy"] * 2, 4000, **settings)
    jobs["`own_greedy`, an `@index_policy`"] = simulated_rounds([own_greedy] * 2, 4000)
    rate = rates(jobs)
    print("| Greedy firms with | Rounds | Of the default |\n|---|---|---|")
    for name, own in rate.items():
        print(f"| {name} | {show(own)} | {own / rate['Defaults']:.2f} |")


if __name__ == "__main__":
    main()
