"""TorchRL: independent PPO for both firms of 256 markets."""

import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import ExplorationType, check_env_specs
from torchrl.modules import MultiAgentMLP, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss, ValueEstimators

from competing_bandits_agents.rl import from_torch
from competing_bandits_env import simulate
from competing_bandits_env.envs.torchrl import TorchRLMarketEnv

env = TorchRLMarketEnv(256, scenario="Tiny")
check_env_specs(env)
env.set_seed(0)
config = env.markets.config


def network(n_outputs, key):
    size = env.observation_spec["firm", "observation"].shape[-1]
    layers = MultiAgentMLP(size, n_outputs, n_agents=2, centralized=False, share_params=True, depth=2)
    return TensorDictModule(layers, in_keys=[("firm", "observation")], out_keys=[("firm", key)])


actor = ProbabilisticActor(
    network(config.n_arms, "logits"),
    in_keys={"logits": ("firm", "logits")},
    out_keys=[("firm", "action")],
    distribution_class=torch.distributions.Categorical,
    default_interaction_type=ExplorationType.RANDOM,
    return_log_prob=True,
)
loss = ClipPPOLoss(actor, network(1, "value"))
loss.set_keys(**{key: ("firm", key) for key in ("reward", "action", "value", "done", "terminated")})
loss.make_value_estimator(ValueEstimators.GAE, gamma=1.0, lmbda=0.8)
optimizer = torch.optim.Adam(loss.parameters(), 3e-3)

for iteration in range(31):
    if iteration % 10 == 0:
        result = simulate([from_torch(actor, env), "greedy"], 2000, seed=10**6, config=config)
        print(f"iteration {iteration}: {result.market_share[:, 0].mean():.2f} against greedy")
    with torch.no_grad():
        batch = env.rollout(config.n_rounds, actor)  # one whole game of each market
        for key in ("done", "terminated"):  # a game ends for all its firms at once
            batch["next", "firm", key] = batch["next", key].unsqueeze(-1).expand(-1, -1, 2, 1)
        loss.value_estimator(batch, params=loss.critic_network_params)
    for _ in range(8):
        terms = loss(batch)
        optimizer.zero_grad()
        (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
        optimizer.step()
