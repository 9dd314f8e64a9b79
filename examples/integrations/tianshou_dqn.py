"""Tianshou's DQN, through the Gymnasium environment. Its PettingZoo adapter loses firm_0's rewards."""

import gymnasium
import torch
from tianshou.algorithm.modelfree.dqn import DQN, DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net


def make_env():
    return gymnasium.make("competing_bandits_env:CompetingBandits-v0", rivals=["greedy"], horizon=30)


torch.manual_seed(0)
env, train_envs, test_envs = make_env(), DummyVectorEnv([make_env] * 8), DummyVectorEnv([make_env] * 8)
train_envs.seed(0)
test_envs.seed(10**6)
network = Net(state_shape=env.observation_space.shape, action_shape=env.action_space.n, hidden_sizes=[64, 64])
policy = DiscreteQLearningPolicy(model=network, action_space=env.action_space, eps_training=0.1)
algorithm = DQN(
    policy=policy, optim=AdamOptimizerFactory(lr=1e-3), n_step_return_horizon=5, target_update_freq=100
)
result = algorithm.run_training(
    OffPolicyTrainerParams(
        training_collector=Collector(
            algorithm, train_envs, VectorReplayBuffer(20_000, 8), exploration_noise=True
        ),
        test_collector=Collector(algorithm, test_envs),
        max_epochs=2,
        epoch_num_steps=2000,
        collection_step_num_env_steps=80,
        update_step_num_gradient_steps_per_sample=0.1,
        test_step_num_episodes=40,
        show_progress=False,
    )
)
print(f"Customers won of 30: {result.best_reward:.1f}")
