"""A training run: learning, evaluating, keeping the best firm and resuming."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from competing_bandits_agents.rl import storage
from competing_bandits_agents.rl.firm import TrainedFirm, load_firm
from competing_bandits_agents.rl.learner import Learner, one_thread
from competing_bandits_agents.rl.recipe import CHECKPOINT_FILE, CURVE_FILE, FIRM_FILE, Recipe
from competing_bandits_env.checks import check_names
from competing_bandits_env.experiments.intervals import interval
from competing_bandits_env.experiments.plotting import new_figure, save_figure
from competing_bandits_env.experiments.simulation import simulate
from competing_bandits_env.experiments.storage import version_1
from competing_bandits_env.experiments.storage.fingerprint import describe_market, fingerprint
from competing_bandits_env.experiments.storage.folders import claim_folder, differences
from competing_bandits_env.extras import needs_extra
from competing_bandits_env.market.config import SETTINGS, MarketConfig, resolve_config
from competing_bandits_env.policy import BasePolicy, PolicyLike
from competing_bandits_env.policy.registry import make_policies
from competing_bandits_env.scenarios import PAPER_RIVALS

with needs_extra("train"):
    from rich.progress import Progress

_CHECKPOINT = "checkpoint"
_EVALUATION_SEED = 2**40  # games to learn from have seeds below 2^33

Evaluation = dict[str, Any]


def train(
    out: str | os.PathLike[str],
    rivals: Sequence[PolicyLike] | None = None,
    *,
    steps: int = Recipe.steps,
    seed: int = Recipe.seed,
    self_play: bool = False,
    observation: str = "private",
    eval_every: int = Recipe.eval_every,
    eval_games: int = Recipe.eval_games,
    ppo: Mapping[str, Any] | None = None,
    progress: bool = True,
    config: MarketConfig | None = None,
    **settings: Any,
) -> TrainedFirm:
    """Train `firm_0` with PPO, and return the firm that did best in evaluation.

    Calling it again with the same arguments resumes from the last evaluation, and ends as an unbroken run
    would. A folder that holds a different run is refused.

    Args:
        out: The folder for `firm.safetensors`, `checkpoint.safetensors` and `learning_curve.png`.
        rivals: The pool from which each rival is drawn for each game. By default the paper's three.
        steps: Customers to learn from.
        seed: Fixes the whole run.
        self_play: Learn against itself. `rivals` then serve only to evaluate.
        observation: `"private"` or `"public"`.
        eval_every: Steps between evaluations and checkpoints.
        eval_games: Games against each rival in an evaluation.
        ppo: Hyperparameters to override.
        progress: Whether to show a progress bar and each evaluation.
        config: Settings to start from.
        **settings: Any of `MarketConfig`'s.
    """
    check_names("setting", settings, (*SETTINGS, *Recipe.__annotations__, "rivals", "progress", "config"))
    config = resolve_config(config, settings)
    pool = make_policies("rivals", PAPER_RIVALS if rivals is None else rivals)
    recipe = Recipe(steps, seed, eval_every, eval_games, bool(self_play), observation, ppo or {})
    description, folder = (
        recipe.describe(version_1.settings(config), [rival.label for rival in pool]),
        Path(out),
    )
    rivals_now = {f"{at}:{rival.label}": fingerprint(rival, folder) for at, rival in enumerate(pool)}
    identity = asdict(recipe) | {"settings": describe_market(config, folder), "rivals": rivals_now}
    with one_thread():
        learner = Learner(recipe, config, pool)

    def check_old(_: Any) -> list[str]:
        """Such a checkpoint has only its rivals' labels, so play its last evaluation again."""
        state, record = storage.read(folder / CHECKPOINT_FILE, _CHECKPOINT)
        if changed := differences(description, record["run"]):
            return changed
        learner.restore(state, record["history"][-1]["steps"])
        shares = _evaluate(TrainedFirm(learner.export()), pool, config, recipe)["shares"]
        pairs = zip(pool, shares, record["history"][-1]["shares"], strict=True)
        return [f"rivals.{rival.label}" for rival, now, then in pairs if not np.isclose(now, then)]

    with (
        claim_folder(folder, "train", identity, check_old, CHECKPOINT_FILE),
        one_thread(),
        Progress(disable=not progress) as bar,
    ):
        history = _resume(folder, learner)
        task = bar.add_task("Training", total=recipe.steps, completed=learner.model.num_timesteps)
        while not history or history[-1]["steps"] < recipe.steps:
            if history:
                until = min(history[-1]["steps"] + recipe.eval_every, recipe.steps)
                learner.learn_until(until, lambda done: bar.update(task, completed=done))
            firm = TrainedFirm(learner.export())
            history.append({"steps": learner.model.num_timesteps, **_evaluate(firm, pool, config, recipe)})
            _save(folder, description, history, firm, learner)
            if progress:
                shares = zip(description["rivals"], history[-1]["shares"], strict=True)
                line = ", ".join(f"{share:.3f} against {rival}" for rival, share in shares)
                bar.console.out(f"{history[-1]['steps']:>12,} steps: {line}", highlight=False)
    return load_firm(folder / FIRM_FILE)


def _evaluate(firm: TrainedFirm, pool: list[BasePolicy], config: MarketConfig, recipe: Recipe) -> Evaluation:
    """Play the same games each time, so that evaluations differ by the firm alone."""
    lineups = ([firm, *[rival] * (config.n_firms - 1)] for rival in pool)
    results = [simulate(firms, recipe.eval_games, seed=_EVALUATION_SEED, config=config) for firms in lineups]
    estimate = interval(np.transpose([result.market_share[:, 0] for result in results]))
    shares, intervals = estimate.mean, estimate.half_width
    reward = np.mean([result.total_reward for result in results])
    return {"shares": shares.tolist(), "ci95": intervals.tolist(), "total_reward": float(reward)}


def _merit(evaluation: Evaluation) -> tuple[float, float]:
    """A monopolist always has the whole market, so customers' rewards break ties."""
    return float(np.mean(evaluation["shares"])), evaluation["total_reward"]


def _resume(folder: Path, learner: Learner) -> list[Evaluation]:
    """Restore the folder's run, if it has one, and return its evaluations."""
    if not (folder / CHECKPOINT_FILE).exists():
        # An untrained firm alone is what a kill before the first checkpoint leaves.
        firm = folder / FIRM_FILE
        if firm.exists() and load_firm(firm).record.get("evaluation", {}).get("steps") != 0:
            raise ValueError(
                f"{folder} already holds a trained firm, and no checkpoint. Choose another folder."
            )
        return []
    state, record = storage.read(folder / CHECKPOINT_FILE, _CHECKPOINT)
    learner.restore(state, record["history"][-1]["steps"])
    return record["history"]


def _save(
    folder: Path, description: dict[str, Any], history: list[Evaluation], firm: TrainedFirm, learner: Learner
) -> None:
    """The checkpoint goes last: after a kill before it, a rerun writes the other files again."""
    best = max(history, key=_merit)
    if best is history[-1]:
        firm.record = {**description, "evaluation": best}
        firm.save(folder / FIRM_FILE)
    _plot_curve(folder / CURVE_FILE, description, history, best)
    storage.write(
        folder / CHECKPOINT_FILE, _CHECKPOINT, learner.state(), {"run": description, "history": history}
    )


def _plot_curve(path: Path, description: dict[str, Any], history: list[Evaluation], best: Evaluation) -> None:
    figure, axes = new_figure(size=(6.4, 4))
    steps, shares, intervals = (
        np.array([row[name] for row in history]) for name in ("steps", "shares", "ci95")
    )
    for rival, share, width in zip(description["rivals"], shares.T, intervals.T, strict=True):
        axes.plot(steps / 1e6, share, marker="o", markersize=3, label=f"against {rival}")
        axes.fill_between(steps / 1e6, share - width, share + width, alpha=0.2, linewidth=0)
    axes.axvline(best["steps"] / 1e6, color="0.4", linestyle=":", label="best firm")
    axes.set(xlabel="Steps (millions)", ylabel="Market share, with 95% interval")
    axes.legend(loc="lower right")
    save_figure(figure, path)
