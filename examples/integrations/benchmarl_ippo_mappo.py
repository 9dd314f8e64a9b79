"""BenchMARL: IPPO, then MAPPO, whose critic reads `state()`."""

import tempfile

from benchmarl.algorithms import IppoConfig, MappoConfig
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig

from competing_bandits_env.envs.benchmarl import MarketTask

config = ExperimentConfig.get_from_yaml()
config.loggers, config.render = [], False
config.max_n_frames, config.on_policy_collected_frames_per_batch = 1200, 600
config.on_policy_n_envs_per_worker, config.on_policy_n_minibatch_iters = 4, 2
config.evaluation_interval, config.evaluation_episodes = 600, 2

for algorithm in (IppoConfig, MappoConfig):
    with tempfile.TemporaryDirectory() as folder:
        config.save_folder = folder
        task = MarketTask(horizon=30)
        experiment = Experiment(
            task, algorithm.get_from_yaml(), MlpConfig.get_from_yaml(), seed=0, config=config
        )
        experiment.run()
        print(f"{algorithm.__name__}: {experiment.total_frames} frames, mean return {experiment.mean_return}")
