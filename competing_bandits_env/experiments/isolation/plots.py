"""Pictures of performance in isolation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.experiments.intervals import interval
from competing_bandits_env.experiments.plotting import (
    COLOURS,
    Figure,
    draw_curve,
    draw_level,
    literal,
    new_figure,
)
from competing_bandits_env.extras import needs_extra

with needs_extra("studies"):
    from scipy.stats import gaussian_kde, norm


def draw_density(axes: Any, samples: NDArray[Any], **style: Any) -> None:
    """A kernel density estimate with its 95% band, or a spike if all samples are equal."""
    if np.ptp(samples) == 0:
        axes.axvline(samples[0], **style)
        return
    margin, width = 0.1 * np.ptp(samples), np.sqrt(gaussian_kde(samples).covariance.item())
    x = np.linspace(samples.min() - margin, samples.max() + margin, 200)
    draw_curve(axes, x, interval(norm.pdf(x, samples[:, None], width), (0, norm.pdf(0, 0, width))), **style)


def overview(study: Any, rival: str, ax: Any) -> Figure:
    figure, (mean, relative, spread) = new_figure(1, 3, size=(12, 3.8), ax=ax)
    lines, last = [], int(study.rounds[-1])
    for index, (label, reputations) in enumerate(study.reputation.items()):
        colour = COLOURS[index % len(COLOURS)]
        lines.append(draw_curve(mean, study.rounds, interval(reputations), color=colour))
        if label != rival:
            draw_curve(relative, study.rounds, interval(study.leads(label, rival)), color=colour)
        draw_density(spread, study.reputations_at(label, last), color=colour)
    draw_level(relative)
    mean.set(xlabel="Round", ylabel="Mean reputation")
    relative.set(xlabel="Round", ylabel=f"Reputation relative to {literal(rival)}")
    spread.set(xlabel=f"Reputation at round {last:,}", ylabel="Density")
    mean.legend(lines, map(literal, study.reputation), loc="lower right", frameon=False)
    return figure
