"""BenchMARL needs an older TorchRL, so these run in CI's pass over the oldest versions."""

import numpy as np
import pytest
import torch

from competing_bandits_agents.rl import from_torch
from competing_bandits_env import simulate
from competing_bandits_env.scenarios import ALL_SCENARIOS
from support import SHORT, learning_curve

pytest.importorskip("benchmarl")
from benchmarl.algorithms import IppoConfig, IqlConfig, MappoConfig
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import GruConfig, LstmConfig, MlpConfig
from torchrl.envs import ExplorationType, check_env_specs, set_exploration_type

from competing_bandits_env.envs.benchmarl import MarketTask

SIDES = {"incumbent": ["firm_0"], "entrant": ["firm_1"]}


def experiment(task, folder, algorithm=IppoConfig, model=MlpConfig, seed=0, **changes):
    config = ExperimentConfig.get_from_yaml()
    vars(config).update(loggers=[], save_folder=str(folder), max_n_frames=740, evaluation_interval=370)
    for kind in ("on_policy", "off_policy"):
        setattr(config, f"{kind}_collected_frames_per_batch", 370)
    vars(config).update(on_policy_n_minibatch_iters=1, off_policy_n_optimizer_steps=1, lr=0.05, **changes)
    critic = MlpConfig.get_from_yaml()
    return Experiment(task, algorithm.get_from_yaml(), model.get_from_yaml(), seed, config, critic)


@pytest.mark.parametrize("name", ALL_SCENARIOS)
def test_every_scenario_is_a_task(name):
    task = MarketTask(scenario=name)
    env = task.get_env_fun(2, False, 0, "cpu")()
    check_env_specs(env)
    assert (
        task.max_steps(env)
        == simulate(["DG", *ALL_SCENARIOS[name].rivals], 1, **ALL_SCENARIOS[name].settings).config.n_rounds
    )


def test_the_seed_alone_fixes_the_games_and_evaluation_has_its_own(tmp_path):
    task = MarketTask(**SHORT)

    def means(seed):
        run = experiment(task, tmp_path, seed=seed)
        return [env.reset()["state"][:, -10:] for env in (run.env_func(), run.test_env)]

    first, again, other = means(0), means(0), means(1)
    assert all(torch.equal(*pair) for pair in zip(first, again, strict=True))
    assert len(torch.cat([*first, *other]).unique(dim=0)) == 40


@pytest.mark.parametrize(
    ("algorithm", "model", "groups", "changes"),
    [
        (MappoConfig, MlpConfig, SIDES, {}),
        (IppoConfig, GruConfig, None, {"share_policy_params": False}),
        (IppoConfig, LstmConfig, SIDES, {}),
        (IqlConfig, MlpConfig, None, {}),
    ],
)
def test_an_experiment_becomes_the_firms_that_it_trained(algorithm, model, groups, changes, tmp_path):
    market = SHORT | {"head_start": 4, "choice": "softmax", "choice_temperature": 0.5}
    run = experiment(MarketTask(groups=groups, **market), tmp_path, algorithm, model, **changes)
    run.run()
    for weights in run.policy.parameters():
        weights.data.normal_(std=0.3)  # so that the arm depends on what the network has seen
    firms = [from_torch(run, agent=agent) for agent in ("firm_0", "firm_1")]
    run.test_env.set_seed(0)
    with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
        rounds = run.test_env.rollout(37, run.policy)
    arms = torch.cat([rounds[name, "action"] for name in run.group_map], 2).numpy()
    served = torch.cat([rounds["next", name, "served"] for name in run.group_map], 2)[..., 0].numpy()
    pulls = np.array([simulate(firms, 1, seed=at, details=True, **market).pulls[0] for at in range(10)])
    assert (pulls == (np.eye(10)[arms] * served[..., None]).sum(axis=1)).all()
    assert (pulls > 0).sum(axis=2).max() > 1


def test_mappo_learns():
    first, *_, last = learning_curve("integrations/benchmarl_baselines.py", "mappo", "--frames", 1_536_000)
    assert first < 0.3 < 0.36 < last
