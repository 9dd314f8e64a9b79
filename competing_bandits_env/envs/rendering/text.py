"""A scene as text."""

import numpy as np

from competing_bandits_env.envs.rendering.scene import Scene

_COLUMNS, _ARMS = 60, 12
_BLOCKS = "▁▂▃▄▅▆▇█"


def draw_text(scene: Scene) -> str:
    count = len(scene.rounds)
    points = np.linspace(0, count - 1, min(count, _COLUMNS)).astype(int)
    arms = np.sort(np.argsort(-scene.means, kind="stable")[:_ARMS])  # the best, if there are too many

    def numbers(values: np.ndarray) -> str:
        return " ".join(f"{value:4.2f}" for value in values[arms])

    lines = [scene.title, "  arm         " + " ".join(f"{arm:4}" for arm in arms)]
    lines.append("  true means  " + numbers(scene.means))
    for firm in scene.shown:
        levels = (scene.reputations[points, firm] * (len(_BLOCKS) - 1)).round().astype(int)
        standing = f"reputation {scene.reputation[firm]:.2f}, market share {scene.shares[firm]:.0%}"
        standing += ", yet to enter" * bool(scene.waiting[firm])
        lines += [
            f"{scene.names[firm]}: {standing}",
            "  beliefs     " + numbers(scene.beliefs[firm]),
            "  reputation  " + "".join(_BLOCKS[level] for level in levels),
            "  customers   " + "".join("#" if server == firm else "." for server in scene.servers[points]),
        ]
    return "\n".join(lines)
