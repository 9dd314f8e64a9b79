"""An environment's render mode. Pillow and pygame load only for the modes that need them."""

from typing import Any

from competing_bandits_env.envs.rendering.scene import take_scene
from competing_bandits_env.envs.rendering.text import draw_text
from competing_bandits_env.policy.games import Games

FRAMES_PER_SECOND = 30


class Renderer:
    def __init__(self, mode: str, games: Games) -> None:
        self._mode, self._games = mode, games
        self._window: Any = None
        self._draw: Any = draw_text
        if mode != "ansi":
            from competing_bandits_env.envs.rendering.picture import draw_picture

            self._draw = draw_picture

    def render(self, slot: int) -> Any:
        frame = self._draw(take_scene(self._games, slot))
        if self._mode != "human":
            return frame
        if self._window is None:
            from competing_bandits_env.envs.rendering.window import Window

            self._window = Window(FRAMES_PER_SECOND)
        return self._window.show(frame)

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None
