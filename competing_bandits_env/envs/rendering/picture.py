"""A scene as a picture. It needs no display."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.envs.rendering.scene import Scene
from competing_bandits_env.extras import needs_extra

with needs_extra("render"):
    from PIL import Image, ImageColor, ImageDraw, ImageFont

WIDTH, HEIGHT = 640, 400
_ZOOM = 2  # drawn larger and then shrunk, to smooth the lines
_INK, _MUTED, _GRID, _SHADE = "#222222", "#666666", "#dddddd", "#f0f0f0"
# The colour-blind-safe palette of Okabe and Ito.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


class _Panel(NamedTuple):
    """A rectangle whose own coordinates run from 0 to 1, rightwards and upwards."""

    left: float
    top: float
    right: float
    bottom: float

    def at(self, x: Any, y: Any) -> tuple[Any, Any]:
        return (
            _ZOOM * (self.left + x * (self.right - self.left)),
            _ZOOM * (self.bottom + y * (self.top - self.bottom)),
        )

    def box(self, x0: float, y0: float, x1: float, y1: float) -> tuple[float, ...]:
        return *self.at(x0, y1), *self.at(x1, y0)


_REPUTATION, _CUSTOMERS = _Panel(40, 50, 440, 190), _Panel(40, 214, 440, 228)
_SHARES, _BELIEFS = _Panel(460, 50, 628, 228), _Panel(40, 274, 628, 378)


@functools.lru_cache(maxsize=512)
def _lettering(text: str, size: int) -> Image.Image:
    font = _font(size)
    mask = Image.new("L", (int(font.getlength(text)) + 2, int(1.3 * size * _ZOOM)))
    ImageDraw.Draw(mask).text((0, 0), text, 255, font)
    return mask


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size * _ZOOM)


def _colour(firm: int) -> str:
    return _COLOURS[firm % len(_COLOURS)]


class _Canvas:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.image = Image.new("RGB", (WIDTH * _ZOOM, HEIGHT * _ZOOM), "white")
        self.draw = ImageDraw.Draw(self.image)
        self.span = min(max(scene.round, 50), scene.config.n_rounds)  # rounds on the time axis

    def write(
        self, at: tuple[float, float], text: str, align: float = 0, size: int = 11, ink: str = _MUTED
    ) -> None:
        """Write with the top at `at`. `align` is 0 for the left edge there, and 1 for the right."""
        mask = _lettering(text, size)
        self.draw.bitmap((int(at[0] - align * mask.width), int(at[1])), mask, ink)

    def heading(self, panel: _Panel, text: str) -> None:
        self.write((panel.left * _ZOOM, (panel.top - 18) * _ZOOM), text, size=12, ink=_INK)

    def grid(self, panel: _Panel) -> None:
        for level in (0, 0.5, 1):
            x, y = panel.at(0, level)
            self.draw.line([(x, y), panel.at(1, level)], _GRID, _ZOOM)
            self.write((x - 5 * _ZOOM, y - 7 * _ZOOM), f"{level:g}", align=1)

    def reputations(self) -> None:
        scene, panel = self.scene, _REPUTATION
        before = (scene.config.n_rounds - scene.config.horizon) / self.span
        self.draw.rectangle(panel.box(0, 0, min(before, 1), 1), _SHADE)
        self.grid(panel)
        self.heading(panel, "Reputation (shaded: before the competition)" if before else "Reputation")
        if len(scene.rounds) < 2:  # too few points for a line
            return
        points = np.linspace(0, len(scene.rounds) - 1, min(len(scene.rounds), 800)).astype(int)
        for firm in scene.shown:
            x, y = panel.at(scene.rounds[points] / self.span, scene.reputations[points, firm])
            self.draw.line(np.column_stack([x, y]).ravel().tolist(), _colour(firm), 2 * _ZOOM)

    def customers(self) -> None:
        scene, panel = self.scene, _CUSTOMERS
        self.heading(panel, "Who got each customer")
        left, top, right, bottom = map(int, panel.box(0, 0, 1, 1))
        points = np.searchsorted(scene.rounds, (np.arange(right - left) + 0.5) / (right - left) * self.span)
        servers = np.append(scene.servers, -1)[points]
        palette = np.array([ImageColor.getrgb(colour) for colour in (*_COLOURS, _SHADE)], np.uint8)
        strip = Image.fromarray(palette[np.where(servers < 0, -1, servers % len(_COLOURS))][None])
        self.image.paste(strip.resize((right - left, bottom - top), Image.Resampling.NEAREST), (left, top))
        for fraction in (0, 1):
            self.write(
                (panel.at(fraction, 0)[0], bottom + _ZOOM), f"{fraction * self.span:,}", align=fraction
            )

    def shares(self) -> None:
        scene, panel = self.scene, _SHARES
        self.heading(panel, "Market share")
        row = 1 / max(len(scene.shown), 4)
        for position, firm in enumerate(scene.shown):
            top, name = 1 - position * row, " ".join(scene.names[firm].split())
            self.write(panel.at(0, top), name if len(name) <= 24 else name[:22] + "...", ink=_INK)
            self.write(
                panel.at(1, top),
                "later" if scene.waiting[firm] else f"{scene.shares[firm]:.0%}",
                align=1,
                ink=_INK,
            )
            low, high = top - 0.85 * row, top - 0.085
            self.draw.rectangle(panel.box(0, low, 1, high), _SHADE)
            self.draw.rectangle(panel.box(0, low, max(scene.shares[firm], 0.01), high), _colour(firm))

    def beliefs(self) -> None:
        scene, panel, n_arms = self.scene, _BELIEFS, self.scene.config.n_arms
        self.grid(panel)
        self.heading(
            panel, "Beliefs (dots, with one standard deviation) against each arm's true mean (black)"
        )
        for arm, mean in enumerate(scene.means.tolist()):
            ends = [panel.at((arm + 0.12) / n_arms, mean), panel.at((arm + 0.88) / n_arms, mean)]
            self.draw.line(ends, _INK, 2 * _ZOOM)
            if arm % -(-n_arms // 20) == 0:
                self.write(panel.at((arm + 0.5) / n_arms, -0.04), str(arm), align=0.5)
        for position, firm in enumerate(scene.shown):
            offset = 0.2 + 0.6 * (position + 0.5) / len(scene.shown)
            for arm in scene.pulls[firm].nonzero()[0].tolist():
                x, belief, spread = (
                    (arm + offset) / n_arms,
                    scene.beliefs[firm, arm],
                    scene.spreads[firm, arm],
                )
                self.draw.line(
                    [panel.at(x, belief - spread), panel.at(x, belief + spread)], _colour(firm), _ZOOM
                )
                (across, up), radius = panel.at(x, belief), (3.5 if n_arms <= 50 else 1.5) * _ZOOM
                self.draw.ellipse((across - radius, up - radius, across + radius, up + radius), _colour(firm))


def draw_picture(scene: Scene) -> NDArray[np.uint8]:
    canvas = _Canvas(scene)
    canvas.write((12 * _ZOOM, 6 * _ZOOM), scene.title, size=15, ink=_INK)
    canvas.reputations()
    canvas.customers()
    canvas.shares()
    canvas.beliefs()
    return np.array(canvas.image.reduce(_ZOOM))
