"""BenchMARL's IPPO or MAPPO in self-play. Shares add up to one, so progress is measured against `greedy`.

python examples/integrations/benchmarl_baselines.py mappo [--seed 0] [--frames N] [--tensorboard FOLDER]
"""

import argparse
import tempfile
import time
from pathlib import Path

import torch
from benchmarl.algorithms import IppoConfig, MappoConfig
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import MlpConfig

from competing_bandits_agents.rl import from_torch
from competing_bandits_env import simulate
from competing_bandits_env.envs.benchmarl import MarketTask

ALGORITHMS = {"ippo": IppoConfig, "mappo": MappoConfig}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("algorithm", choices=ALGORITHMS)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--frames", type=int, default=5_120_000)
parser.add_argument("--tensorboard", metavar="FOLDER")
args = parser.parse_args()


class FallingRate(Callback):
    def on_batch_collected(self, batch):
        for optimizer in self.experiment.optimizers["firm"].values():
            optimizer.param_groups[0]["lr"] = config.lr * max(
                1 - self.experiment.total_frames / args.frames, 0
            )


class AgainstGreedy(Callback):
    def on_evaluation_end(self, rollouts):
        experiment = self.experiment
        market, frames = experiment.test_env.markets.config, experiment.total_frames
        n_games = 20_000 if frames >= args.frames else 2000
        result = simulate([from_torch(experiment), "greedy"], n_games, seed=2**40, config=market)
        share, seconds = result.interval("market_share"), time.perf_counter() - start
        print(
            f"{frames} rounds, {seconds:.0f} s: {share.mean[0]:.3f} +- {share.half_width[0]:.3f} against "
            "greedy"
        )
        experiment.logger.log({"eval/share_against_greedy": share.mean[0]}, experiment.n_iters_performed)


config = ExperimentConfig.get_from_yaml()
config.on_policy_n_envs_per_worker, config.on_policy_collected_frames_per_batch = 512, 512 * 50
config.on_policy_minibatch_size, config.on_policy_n_minibatch_iters = 1024, 1
config.lr, config.gamma, config.max_n_frames = 3e-3, 1.0, args.frames
config.evaluation_interval, config.evaluation_episodes = max(args.frames // 256_000, 1) * 25_600, 2
config.loggers = ["tensorboard"] if args.tensorboard else []
algorithm = ALGORITHMS[args.algorithm].get_from_yaml()
algorithm.lmbda, algorithm.entropy_coef = 0.8, 0.1
# A shared central critic gives one value to all firms, but what one wins the other loses.
algorithm.share_param_critic = args.algorithm == "ippo"
model = MlpConfig(num_cells=[64, 64], layer_class=torch.nn.Linear, activation_class=torch.nn.ReLU)
model.norm_class, model.norm_kwargs = torch.nn.LayerNorm, {"normalized_shape": 64}

torch.set_num_threads(1)
with tempfile.TemporaryDirectory() as scratch:
    config.save_folder = args.tensorboard or scratch
    Path(config.save_folder).mkdir(parents=True, exist_ok=True)
    task, start = MarketTask(scenario="Short"), time.perf_counter()
    Experiment(
        task, algorithm, model, seed=args.seed, config=config, callbacks=[FallingRate(), AgainstGreedy()]
    ).run()
