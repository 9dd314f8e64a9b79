"""TorchRL: independent PPO for both firms, through its PettingZoo wrapper."""

import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import PettingZooWrapper, check_env_specs
from torchrl.modules import MultiAgentMLP, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss, ValueEstimators

from competing_bandits_env import competing_bandits_v0

torch.manual_seed(0)
market = competing_bandits_v0.parallel_env(horizon=30)
env = PettingZooWrapper(market, categorical_actions=True, return_state=True, seed=0)
check_env_specs(env)


def network(n_outputs, key):
    size = market.observation_space("firm_0").shape[0]
    layers = MultiAgentMLP(size, n_outputs, n_agents=2, centralized=False, share_params=True, depth=2)
    return TensorDictModule(layers, in_keys=[("firm", "observation")], out_keys=[("firm", key)])


actor = ProbabilisticActor(
    network(market.config.n_arms, "logits"),
    in_keys={"logits": ("firm", "logits")},
    out_keys=[("firm", "action")],
    distribution_class=torch.distributions.Categorical,
    return_log_prob=True,
)
loss = ClipPPOLoss(actor, network(1, "value"))
loss.set_keys(**{key: ("firm", key) for key in ("reward", "action", "value", "done", "terminated")})
loss.make_value_estimator(ValueEstimators.GAE, gamma=0.99, lmbda=0.9)
optimizer = torch.optim.Adam(loss.parameters(), 1e-3)

for iteration in range(3):
    with torch.no_grad():
        batch = env.rollout(500, actor, break_when_any_done=False)  # ten whole games
        loss.value_estimator(batch, params=loss.critic_network_params)
    for _ in range(4):
        terms = loss(batch)
        optimizer.zero_grad()
        (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
        optimizer.step()
    customers = batch["next", "firm", "reward"].sum(0).flatten()
    print(f"iteration {iteration}: customers won {customers.tolist()}")
    assert customers.sum() == 10 * 30
