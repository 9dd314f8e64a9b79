"""RLlib's adapter and environment checks, in this process. It does not start Ray or train."""

import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.utils.pre_checks.env import check_multiagent_environments

from competing_bandits_env.envs.rllib import RLlibMarketEnv

settings = {"horizon": 30}
env = RLlibMarketEnv(settings)
check_multiagent_environments(env)

observations, _ = env.reset(seed=0)
customers, done = dict.fromkeys(observations, 0.0), False
while not done:
    actions = {firm: env.get_action_space(firm).sample() for firm in observations}
    observations, rewards, terminated, truncated, _ = env.step(actions)
    customers = {firm: customers[firm] + rewards[firm] for firm in customers}
    done = terminated["__all__"] or truncated["__all__"]
print("Customers won:", customers)
assert sum(customers.values()) == 30 and terminated["__all__"] and not truncated["__all__"]

# With a stride a step is many rounds, and a saved state goes on from where it was taken.
strided = RLlibMarketEnv({"view": "ranked", "stride": 0.25, "reward": "shaped"})
check_multiagent_environments(strided)
strided.reset(seed=0)
state, endings = strided.get_state(), []
for _ in range(2):
    strided.set_state(state)
    steps, shares, done = 0, dict.fromkeys(observations, 0.0), False
    while not done:
        _, rewards, terminated, _, _ = strided.step(dict.fromkeys(shares, 0))
        steps, shares = steps + 1, {firm: shares[firm] + rewards[firm] for firm in shares}
        done = terminated["__all__"]
    endings.append((steps, shares))
print("Steps and market shares:", endings[0])
assert endings[0] == endings[1] and steps < 500 and abs(sum(shares.values()) - 1) < 1e-9

# To train, call config.build_algo().train(), which starts Ray.
config = PPOConfig().environment(RLlibMarketEnv, env_config=settings)
config.multi_agent(policies={"shared"}, policy_mapping_fn=lambda *args, **kwargs: "shared")
config.validate()
assert not ray.is_initialized()
