"""Independent PPO in one file: python examples/ippo.py [--seed 0] [--steps N] [--tensorboard FOLDER]

Both firms of each market learn from their own observations and their own market share, with one shared
network. Since their shares add up to one, progress is measured against `greedy`, which they never meet.
"""

import argparse
import time

import torch

from competing_bandits_agents.rl import ArmNetwork, from_torch
from competing_bandits_env import competing_bandits_v0, simulate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--scenario", default="HeavyTail-DG", help="By default, the paper's market.")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--steps", type=int, default=1_000_000, help="In all markets together.")
parser.add_argument("--tensorboard", metavar="FOLDER")
args = parser.parse_args()
MARKETS, STEPS, BATCH, RATE, CLIP, LAMBDA, ENTROPY = 256, 32, 2048, 3e-3, 0.2, 0.5, 0.01

torch.manual_seed(args.seed)
torch.set_num_threads(1)
envs = competing_bandits_v0.vector_env(
    MARKETS, scenario=args.scenario, stride=0.25, reward="shaped", autoreset_mode="same_step"
)
config, actor, critic = envs.config, ArmNetwork(envs), ArmNetwork(envs)
optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], RATE, fused=True)
seen = torch.from_numpy(envs.reset(seed=args.seed * MARKETS)[0])


@torch.no_grad()
def collect():
    """Play, and return flat tensors of the samples in which a firm's action counted."""
    global seen
    steps = []
    for _ in range(STEPS):
        log_chances = actor(seen).log_softmax(-1)
        arms = (log_chances.exp().cumsum(-1)[..., :-1] < torch.rand(*seen.shape[:2], 1)).sum(-1)
        following, rewards, terminated, _, infos = envs.step(arms.numpy())
        outcome = map(torch.from_numpy, (rewards.astype("float32"), ~terminated[:, None], infos["served"]))
        steps.append(
            (seen, arms, log_chances.gather(-1, arms[..., None])[..., 0], critic(seen).mean(-1), *outcome)
        )
        seen = torch.from_numpy(following)
    observations, arms, log_chances, values, rewards, going, served = map(
        torch.stack, zip(*steps, strict=True)
    )
    advantages, advantage, next_value = torch.empty_like(values), 0, critic(seen).mean(-1)
    for step in reversed(range(STEPS)):
        advantage = rewards[step] + going[step] * (next_value + LAMBDA * advantage) - values[step]
        advantages[step], next_value = advantage, values[step]
    return [
        each.flatten(0, 2)
        for each in (observations, arms, log_chances, advantages, advantages + values, served)
    ]


def learn(observations, arms, old_log_chances, advantages, returns, served):
    for rows in torch.randperm(len(arms)).split(BATCH):
        own = rows[served[rows]]  # the critic learns from every round, and the actor from its own
        log_chances, advantage = actor(observations[own]).log_softmax(-1), advantages[own]
        ratio = (log_chances.gather(1, arms[own, None])[:, 0] - old_log_chances[own]).exp()
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        gain = torch.min(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage).mean()
        entropy = -(log_chances.exp() * log_chances).sum(1).mean()
        error = (critic(observations[rows]).mean(-1) - returns[rows]).square().mean()
        optimizer.zero_grad()
        (error - gain - ENTROPY * entropy).backward()
        optimizer.step()


if args.tensorboard:
    from torch.utils.tensorboard import SummaryWriter

    writer = SummaryWriter(args.tensorboard)
n_updates, start = max(args.steps // (MARKETS * STEPS), 1), time.perf_counter()
for update in range(n_updates + 1):
    if update % max(n_updates // 10, 1) == 0 or update == n_updates:
        firms = [from_torch(actor, envs), *["greedy"] * (config.n_firms - 1)]
        n_games = 20_000 if update == n_updates else 2000
        share = simulate(firms, n_games, seed=2**40, config=config).interval("market_share")
        steps, seconds = update * MARKETS * STEPS, time.perf_counter() - start
        print(
            f"{steps} steps, {seconds:.0f} s: {share.mean[0]:.3f} +- {share.half_width[0]:.3f} against greedy"
        )
        if args.tensorboard:
            writer.add_scalar("share_against_greedy", share.mean[0], steps)
            writer.flush()
    if update < n_updates:
        optimizer.param_groups[0]["lr"] = RATE * (1 - update / n_updates)
        learn(*collect())
