"""Playing many games to their end."""

from competing_bandits_env.experiments.simulation.api import Interrupted, play_games, simulate
from competing_bandits_env.experiments.simulation.archive import Archive
from competing_bandits_env.experiments.simulation.recording import result_bytes

__all__ = ["Archive", "Interrupted", "play_games", "result_bytes", "simulate"]
