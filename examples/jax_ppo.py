"""PPO with gymnax, in one file: python examples/jax_ppo.py [--seed 0] [--steps N]

One firm learns against the scenario's rival, and is tested against it on other games.
"""

import argparse
import functools
import time

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from competing_bandits_agents.rl import from_jax
from competing_bandits_env import simulate
from competing_bandits_env.envs.jax import GymnaxMarket

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--scenario", default="HeavyTail-DG", help="By default, the paper's market.")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--steps", type=int, default=1_000_000, help="In all markets together.")
args = parser.parse_args()
MARKETS, STEPS, BATCH, RATE, CLIP, LAMBDA, ENTROPY = 256, 32, 512, 1e-3, 0.2, 0.8, 0.01
WIDTH, SMALL = 32, nn.initializers.normal(0.01)
env = GymnaxMarket(scenario=args.scenario, stride=0.25, reward="shaped")


class ArmNetwork(nn.Module):
    """Scores every arm with the same weights, so that what it learns about one arm holds for all."""

    @nn.compact
    def __call__(self, seen):
        arms, own = jnp.split(seen, [3 * env.n_arms], axis=-1)
        arms = 4 * arms.reshape(*seen.shape[:-1], env.n_arms, 3) - 2  # features lie in [0, 1]
        arms = nn.relu(nn.Dense(WIDTH)(nn.relu(nn.Dense(WIDTH)(arms))))
        summary = nn.Dense(WIDTH)(arms.max(axis=-2)) + nn.Dense(WIDTH, False, kernel_init=SMALL)(4 * own)
        wanted = nn.Dense(WIDTH, kernel_init=SMALL)(nn.relu(summary))
        return (arms * wanted[..., None, :]).sum(-1)


actor, critic = ArmNetwork(), ArmNetwork()
n_updates = max(args.steps // (MARKETS * STEPS), 1)
n_batches = MARKETS * STEPS // BATCH
optimizer = optax.adam(optax.linear_schedule(RATE, 0, n_updates * n_batches))


def chosen(log_chances, arms):
    return jnp.take_along_axis(log_chances, arms[..., None], -1)[..., 0]


def collect(params, playing, key):
    """Play, and return flat arrays with a sample for each step of each market."""

    def step(playing, key):
        (seen, state), (arms_key, markets_key) = playing, jax.random.split(key)
        log_chances = nn.log_softmax(actor.apply(params["actor"], seen))
        arms = jax.random.categorical(arms_key, log_chances)
        keys = jax.random.split(markets_key, MARKETS)
        following, state, reward, terminated, _, _ = jax.vmap(env.step)(keys, state, arms)
        value = critic.apply(params["critic"], seen).mean(-1)
        return (following, state), ((seen, arms, chosen(log_chances, arms)), (value, reward, ~terminated))

    def look_back(later, outcome):
        (advantage, next_value), (value, reward, going) = later, outcome
        advantage = reward + going * (next_value + LAMBDA * advantage) - value
        return (advantage, value), (advantage, advantage + value)

    playing, (samples, outcomes) = jax.lax.scan(step, playing, jax.random.split(key, STEPS))
    last_value = critic.apply(params["critic"], playing[0]).mean(-1)
    _, targets = jax.lax.scan(look_back, (0 * last_value, last_value), outcomes, reverse=True)
    return playing, [each.reshape(-1, *each.shape[2:]) for each in (*samples, *targets)]


def loss(params, seen, arms, old_log_chances, advantages, returns):
    log_chances = nn.log_softmax(actor.apply(params["actor"], seen))
    ratio = jnp.exp(chosen(log_chances, arms) - old_log_chances)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    gain = jnp.minimum(ratio * advantages, ratio.clip(1 - CLIP, 1 + CLIP) * advantages)
    entropy = -(jnp.exp(log_chances) * log_chances).sum(-1)
    error = jnp.square(critic.apply(params["critic"], seen).mean(-1) - returns)
    return error.mean() - (gain + ENTROPY * entropy).mean()


@jax.jit
def update(learning, playing, key):
    def learn(learning, rows):
        params, moments = learning
        gradient = jax.grad(loss)(params, *(each[rows] for each in samples))
        changes, moments = optimizer.update(gradient, moments)
        return (optax.apply_updates(params, changes), moments), None

    key, playing_key, order_key = jax.random.split(key, 3)
    playing, samples = collect(learning[0], playing, playing_key)
    batches = jax.random.permutation(order_key, len(samples[0]))[: n_batches * BATCH].reshape(-1, BATCH)
    return jax.lax.scan(learn, learning, batches)[0], playing, key


@jax.jit
def begin(key):
    key, actor_key, critic_key, markets_key = jax.random.split(key, 4)
    seen, state = jax.vmap(env.reset)(jax.random.split(markets_key, MARKETS))
    params = {"actor": actor.init(actor_key, seen), "critic": critic.init(critic_key, seen)}
    return (params, optimizer.init(params)), (seen, state), key


start = time.perf_counter()
learning, playing, key = begin(jax.random.key(args.seed))
for done in range(n_updates + 1):
    if done % max(n_updates // 4, 1) == 0 or done == n_updates:
        firm = from_jax(functools.partial(actor.apply, learning[0]["actor"]), env)
        firms, n_games = [firm, *(pool[0] for pool in env.rivals)], 20_000 if done == n_updates else 2000
        share = simulate(firms, n_games, seed=2**40, config=env.config).interval("market_share")
        print(
            f"{done * MARKETS * STEPS} steps, {time.perf_counter() - start:.0f} s: {share.mean[0]:.3f} +- "
            f"{share.half_width[0]:.3f} against {firms[1].label}"
        )
    if done < n_updates:
        learning, playing, key = update(learning, playing, key)
