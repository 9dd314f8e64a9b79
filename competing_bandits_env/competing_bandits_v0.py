"""The market as a PettingZoo environment."""

from competing_bandits_env.envs.aec import AECMarketEnv
from competing_bandits_env.envs.parallel import ParallelMarketEnv
from competing_bandits_env.envs.parallel_vector import ParallelVectorEnv

parallel_env, vector_env = ParallelMarketEnv, ParallelVectorEnv
# The AEC form makes its own checks, so it needs none of PettingZoo's checking wrappers.
env = raw_env = AECMarketEnv

__all__ = ["env", "parallel_env", "raw_env", "vector_env"]
