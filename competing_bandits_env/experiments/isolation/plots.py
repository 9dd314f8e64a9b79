"""Pictures of performance in isolation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.experiments.isolation.curves import Curve, Isolation
from competing_bandits_env.experiments.plotting import COLOURS, Figure, new_figure
from competing_bandits_env.extras import needs_extra

with needs_extra("studies"):
    from scipy.stats import gaussian_kde


def draw_curve(axes: Any, x: Any, curve: Curve, **style: Any) -> Any:
    """A line inside its shaded 95% interval."""
    mean, half_width = curve
    (line,) = axes.plot(x, mean, **style)
    axes.fill_between(x, mean - half_width, mean + half_width, color=line.get_color(), alpha=0.18, lw=0)
    return line


def draw_half(axes: Any) -> None:
    axes.axhline(0.5, color="0.4", linewidth=0.8, linestyle="--")


def draw_density(axes: Any, samples: NDArray[Any], **style: Any) -> None:
    """A kernel density estimate, or a spike if all samples are equal."""
    if np.ptp(samples) == 0:
        axes.axvline(samples[0], **style)
        return
    margin = 0.1 * np.ptp(samples)
    x = np.linspace(samples.min() - margin, samples.max() + margin, 200)
    axes.plot(x, gaussian_kde(samples)(x), **style)


def overview(study: Isolation, rival: str) -> Figure:
    figure, (mean, relative, spread) = new_figure(1, 3, size=(12, 3.8))
    lines, last = [], int(study.rounds[-1])
    for index, label in enumerate(study.reputation):
        colour = COLOURS[index % len(COLOURS)]
        lines.append(draw_curve(mean, study.rounds, study.mean_reputation(label), color=colour))
        if label != rival:
            draw_curve(relative, study.rounds, study.relative_reputation(label, rival), color=colour)
        draw_density(spread, study.reputations_at(label, last), color=colour)
    draw_half(relative)
    mean.set(xlabel="Round", ylabel="Mean reputation")
    relative.set(xlabel="Round", ylabel=f"Reputation relative to {rival}")
    spread.set(xlabel=f"Reputation at round {last:,}", ylabel="Density")
    figure.legend(lines, list(study.reputation), loc="outside upper center", ncols=4, frameon=False)
    return figure
