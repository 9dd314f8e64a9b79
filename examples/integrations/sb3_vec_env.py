"""Stable-Baselines3 on the native VecEnv, with its usual wrappers and callbacks."""

from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

from competing_bandits_agents.rl import EquivariantPolicy, MarketVecEnv


def make_env(num_envs, **options):
    markets = MarketVecEnv(num_envs, rivals=[["greedy", "thompson"]], horizon=30)
    return VecNormalize(VecMonitor(markets), norm_obs=False, **options)


test_env = make_env(100, training=False, norm_reward=False)
test_env.seed(10**6)
model = PPO(
    EquivariantPolicy, make_env(256), n_steps=32, batch_size=1024, n_epochs=2, learning_rate=3e-3, seed=0
)
model.learn(100_000, callback=EvalCallback(test_env, n_eval_episodes=200, eval_freq=128))
print("Customers won of 30: {:.1f} +- {:.1f}".format(*evaluate_policy(model, test_env, n_eval_episodes=500)))
