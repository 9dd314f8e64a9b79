"""Pictures in a window."""

import numpy as np
from numpy.typing import NDArray

from competing_bandits_env.envs.rendering.picture import HEIGHT, WIDTH
from competing_bandits_env.extras import needs_extra

with needs_extra("render"):
    import pygame


class Window:
    def __init__(self, frames_per_second: int) -> None:
        pygame.display.init()
        pygame.display.set_caption("Competing bandits")
        pygame.display.set_mode((WIDTH, HEIGHT))
        self._clock, self._rate = pygame.time.Clock(), frames_per_second

    def show(self, picture: NDArray[np.uint8]) -> None:
        """Show a picture, unless the window has been closed. The game then goes on at full speed."""
        if pygame.display.get_init() and any(event.type == pygame.QUIT for event in pygame.event.get()):
            self.close()
        if screen := pygame.display.get_surface():
            pygame.surfarray.blit_array(screen, picture.swapaxes(0, 1))
            pygame.display.flip()
            self._clock.tick(self._rate)

    def close(self) -> None:
        pygame.display.quit()
