"""A training run: learning, evaluating, keeping the best firm and resuming."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from competing_bandits_agents.rl import judging, storage
from competing_bandits_agents.rl.classics import rank_classics
from competing_bandits_agents.rl.curves import write_curves
from competing_bandits_agents.rl.firm import TrainedFirm, load_firm
from competing_bandits_agents.rl.recipe import CHECKPOINT_FILE, FIRM_FILE, Recipe, make_recipe
from competing_bandits_agents.rl.search import Search, imitate, starting_firm
from competing_bandits_env.checks import check_count, check_names, is_list, refusal
from competing_bandits_env.experiments.labels import free_label
from competing_bandits_env.experiments.matchup import Matchup
from competing_bandits_env.experiments.progress import Bar, progress_bar
from competing_bandits_env.experiments.storage.folders import claim_folder
from competing_bandits_env.experiments.storage.replay import agree, check_replayable, other_games
from competing_bandits_env.market.config import SETTINGS, MarketConfig, resolve_config
from competing_bandits_env.market.limits import check_workers
from competing_bandits_env.policy import PolicyLike, make_policy
from competing_bandits_env.policy.base import check_policy
from competing_bandits_env.policy.fingerprint import describe_market, fingerprint
from competing_bandits_env.policy.pools import make_pool
from competing_bandits_env.scenarios import PAPER_RIVALS

_CHECKPOINT, _START = "checkpoint", "start/"
_ARGUMENTS = (*Recipe.__annotations__, "rivals", "start", "workers", "progress", "config")


def train(
    out: str | os.PathLike[str],
    rivals: Sequence[PolicyLike] | Mapping[str, float] | None = None,
    *,
    steps: int | None = None,
    seed: int = 0,
    start: PolicyLike = None,
    seat: int = 0,
    self_play: bool = False,
    observation: str | None = None,
    eval_every: int | None = None,
    eval_games: int | None = None,
    method: str | None = None,
    ppo: Mapping[str, Any] | None = None,
    workers: int | None = None,
    progress: bool = True,
    config: MarketConfig | None = None,
    **settings: Any,
) -> TrainedFirm:
    """Train a firm to win market share, and compare it with the best tuned classic in `record["comparison"]`.

    Calling it again with the same arguments resumes from the last evaluation, and ends as an unbroken run
    would. More `steps` extend a search. A folder that holds a different run is refused.

    Args:
        out: The folder for `firm.safetensors`, `checkpoint.safetensors` and the learning curve.
        rivals: The pool, perhaps weighted, from which each rival is drawn for each game. By default the
            paper's three.
        steps: The effort. A step is one default game, and a costlier game counts as several. With PPO it is
            one action.
        seed: Fixes the whole run.
        start: A trained firm to go on from. By default an imitation of the best classic index.
        seat: Which firm learns.
        self_play: Learn against itself. `rivals` then serve only to choose the start and to evaluate.
        observation: `"private"` or `"public"`. By default that of `start`, or else private.
        eval_every: Steps between evaluations and checkpoints. By default a sixth of the run.
        eval_games: Games against each rival in an evaluation. The final comparison has four times as many.
        method: `"search"`, the default, or `"ppo"`, which trains a network.
        ppo: PPO's hyperparameters to override. Giving any selects that method.
        workers: Cores to use; all by default. It never changes a result.
        progress: Whether to show a progress bar and each evaluation.
        config: Settings to start from.
        **settings: Any of `MarketConfig`'s.
    """
    check_names("setting", settings, (*SETTINGS, *_ARGUMENTS))
    config, folder = resolve_config(config, settings), Path(out)
    if not (rivals is None or isinstance(rivals, Mapping) or is_list(rivals)):
        raise refusal("rivals", rivals, "a list of one or more policies, such as ['thompson', 'greedy']")
    pool = make_pool(PAPER_RIVALS if rivals is None else rivals)
    matchup = Matchup(config, pool, check_count("seat", seat, 0, config.n_firms - 1), check_workers(workers))
    first = None if start is None else starting_firm(start, observation)
    for policy in [*pool, first] if first else pool:
        check_policy(policy, config)
    stored = _ppo_run(folder)
    # So that a command which began a run when PPO was the default still resumes it.
    method = method or ("ppo" if ppo or stored else "search")
    observation = first.observation if first else observation or "private"
    recipe = make_recipe(
        matchup, method, steps, seed, eval_every, eval_games, bool(self_play), observation, ppo or {}
    )
    if method == "ppo" and (first or seat):
        raise ValueError("PPO trains firm 0 from scratch. For start or seat, use method='search'.")
    run = _Run(folder, matchup, recipe, first)

    identity = recipe.identity(eval_every=eval_every, eval_games=eval_games) | {
        "settings": describe_market(config),
        "rivals": {f"{at}:{rival.label}": fingerprint(rival) for at, rival in enumerate(pool)},
        "weights": pool.weights,
        "start": first and fingerprint(first),
    }
    with (
        claim_folder(folder, "train", identity, run.replay, config, stored),
        progress_bar("Training", recipe.steps, progress) as bar,
    ):
        return run.finish(bar)


def _ppo_run(folder: Path) -> dict[str, Any] | None:
    """The run that the folder's checkpoint describes, if that is one of PPO."""
    path = folder / CHECKPOINT_FILE
    run = storage.read(path, _CHECKPOINT)[1]["run"] if path.is_file() else {}
    return run if "ppo" in run else None


def _stored_start(state: storage.Arrays, record: dict[str, Any]) -> TrainedFirm:
    weights = {name.removeprefix(_START): array for name, array in state.items() if name.startswith(_START)}
    return TrainedFirm(weights, **record.get(storage.OPTIONS, {}))


class _Run:
    def __init__(self, folder: Path, matchup: Matchup, recipe: Recipe, start: TrainedFirm | None) -> None:
        self._folder, self._matchup, self._recipe, self._start = folder, matchup, recipe, start
        self._coarse = start is None and (matchup.config.drift > 0 or recipe.observation == "public")
        self._rivals: list[str] = []
        for rival in matchup.rivals:
            self._rivals.append(free_label(rival.label, self._rivals))
        self._description = recipe.describe(matchup.config, self._rivals)
        self._history: list[judging.Evaluation] = []
        self._classic: str | None = None
        self._learner: Any = None
        if recipe.method == "ppo":
            from competing_bandits_agents.rl.learner import Learner, markets_for  # only these need torch

            markets = markets_for(recipe, matchup.config, matchup.rivals, recipe.ppo["n_envs"])
            self._learner = Learner(recipe, markets)

    def replay(self) -> list[str]:
        """Play the checkpoint's evaluation again, and name what differs."""
        if not (self._folder / CHECKPOINT_FILE).exists():
            return []
        check_replayable(self._matchup.rivals)
        state, record = storage.read(self._folder / CHECKPOINT_FILE, _CHECKPOINT)
        if self._start and fingerprint(self._start) != fingerprint(_stored_start(state, record)):
            return ["start"]
        then, config = record["history"][-1], self._matchup.config
        self._restore(state, record)
        # From the record, because the default number moves when a run is extended.
        n_games = record["run"]["eval_games"]
        now = judging.evaluate(self._learner.firm(), self._matchup, n_games)
        pairs = zip(self._matchup.rivals, now["shares"], then["shares"], strict=True)
        rivals = [rival for rival, ours, theirs in pairs if not agree(ours, theirs)]
        totals = then.keys() & {"total_reward", "market_regret"}
        if not rivals and all(agree(now[name], then[name]) for name in totals):
            return []
        return [other_games(rivals or self._matchup.rivals, config, "its last evaluation", "rivals")]

    def finish(self, bar: Bar) -> TrainedFirm:
        recipe, path = self._recipe, self._folder / FIRM_FILE
        self._resume(bar)
        learner, history, shown = self._learner, self._history, 0

        def show(done: int) -> None:
            nonlocal shown
            bar.advance(min(done, recipe.steps) - shown)
            shown = min(done, recipe.steps)

        while not history or history[-1]["steps"] < recipe.steps:
            if history:
                learner.learn_until(min(history[-1]["steps"] + recipe.eval_every, recipe.steps), show)
            firm = learner.firm()
            history.append(
                {"steps": learner.steps, **judging.evaluate(firm, self._matchup, recipe.eval_games)}
            )
            if recipe.method == "ppo":
                history[-1]["games_played"] = learner.games_played
            self._save(firm)
            shares = zip(self._rivals, history[-1]["shares"], strict=True)
            bar.say(
                f"{learner.steps:>12,} steps: " + ", ".join(f"{s:.3f} against {rival}" for rival, s in shares)
            )
        firm = load_firm(path)
        if "comparison" not in firm.record or firm.record["steps"] != recipe.steps:
            classic = make_policy(self._classic) if self._classic else self._rank_classics(bar)[0]
            # The firm may be from an earlier release, whose hyperparameters it keeps.
            firm.record |= {name: value for name, value in self._description.items() if name != "ppo"}
            firm.record["comparison"] = judging.compare(firm, classic, self._matchup, recipe.eval_games)
            firm.save(path)
        return firm

    def _rank_classics(self, bar: Bar) -> list[Any]:
        ranking = rank_classics(self._matchup, self._recipe.tuning_steps, self._recipe.seed)
        self._classic = ranking[0].label
        bar.say(f"The best of {len(ranking)} classics is {self._classic}.")
        return ranking

    def _resume(self, bar: Bar) -> None:
        """Take up the folder's run, whose learner `replay` has restored, or else set up a new learner."""
        folder, recipe = self._folder, self._recipe
        state: storage.Arrays = {}
        if (folder / CHECKPOINT_FILE).exists():
            state, record = storage.read(folder / CHECKPOINT_FILE, _CHECKPOINT)
            self._history, self._classic = record["history"], record.get("classic")
            if record["run"]["steps"] > recipe.steps <= self._history[-1]["steps"]:
                raise ValueError(
                    f"{folder} holds a run that is already past {recipe.steps:,} steps. Ask for "
                    f"{record['run']['steps']:,} or more, or choose another folder."
                )
        # An untrained firm alone is what a kill before the first checkpoint leaves.
        elif (folder / FIRM_FILE).exists() and load_firm(folder / FIRM_FILE).record.get("evaluation", {}).get(
            "steps"
        ) != 0:
            raise ValueError(
                f"{folder} already holds a trained firm, and no checkpoint. Choose another folder."
            )
        if recipe.method == "search" and not state:
            self._start = self._start or imitate(self._rank_classics(bar), recipe.observation)
            self._learner = self._search(self._start)

    def _restore(self, state: storage.Arrays, record: dict[str, Any]) -> None:
        if self._recipe.method == "ppo":
            self._learner.restore(state, record["history"][-1], record["run"]["ppo"])
        else:
            self._start = _stored_start(state, record)
            self._learner = self._search(self._start)
            self._learner.restore(state, record["history"][-1]["steps"])

    def _search(self, start: TrainedFirm) -> Search:
        recipe = self._recipe
        return Search([self._matchup], start, recipe.steps, recipe.seed, recipe.self_play, self._coarse)

    def _save(self, firm: TrainedFirm) -> None:
        """The checkpoint goes last: after a kill before it, a rerun writes the other files again."""
        kept = judging.kept_evaluation(self._history, self._matchup.rivals.weights)
        if kept is self._history[-1]:
            firm.record = {**self._description, "evaluation": kept}
            firm.save(self._folder / FIRM_FILE)
        write_curves(self._folder, self._rivals, self._history, kept)
        start = {_START + name: array for name, array in self._start.weights.items()} if self._start else {}
        record = {"run": self._description, "history": self._history, "classic": self._classic}
        state = self._learner.state() | start
        storage.write(self._folder / CHECKPOINT_FILE, _CHECKPOINT, state, record, firm.options)
