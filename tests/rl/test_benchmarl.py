"""BenchMARL needs an older TorchRL, so these run in CI's pass over the oldest versions."""

import numpy as np
import pytest
import torch

from competing_bandits_agents.rl import from_torch
from competing_bandits_env import simulate
from competing_bandits_env.scenarios import ALL_SCENARIOS
from support import SHORT, learning_curve, run_python

pytest.importorskip("benchmarl")
from benchmarl.algorithms import IppoConfig, IqlConfig, MappoConfig, MasacConfig, QmixConfig, VdnConfig
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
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
    seeds = run.test_env.markets.np_random_seed + np.arange(10)
    pulls = np.array([simulate(firms, 1, seed=at, details=True, **market).pulls[0] for at in seeds])
    assert (pulls == (np.eye(10)[arms] * served[..., None]).sum(axis=1)).all()
    assert (pulls > 0).sum(axis=2).max() > 1


@pytest.mark.parametrize(("model", "view"), [(MlpConfig, "ranked"), (GruConfig, "raw")])
def test_an_experiment_with_the_options_is_evaluated_on_whole_games_and_plays_them_as_firms(
    model, view, tmp_path
):
    market = SHORT | {"choice": "softmax", "choice_temperature": 0.5}
    task = MarketTask(view=view, stride=0.5, reward="shaped", **market)
    run, ends = experiment(task, tmp_path, model=model), Callback()
    ends.on_evaluation_end = lambda rollouts: evaluated.extend(
        each["next", "done"].any() for each in rollouts
    )
    evaluated = []
    run.callbacks.append(ends)
    run.run()
    assert len(evaluated) == 20 and all(evaluated)

    for weights in run.policy.parameters():
        weights.data.normal_(std=0.3)
    firms = [from_torch(run, agent=agent) for agent in ("firm_0", "firm_1")]
    run.test_env.set_seed(0)
    with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
        steps = run.test_env.rollout(run.max_steps, run.policy, break_when_any_done=False)["next"]
    lengths = steps["done"][..., 0].int().argmax(1) + 1
    returns = [
        each[:length, :, 0].sum(0) for each, length in zip(steps["firm", "reward"], lengths, strict=True)
    ]
    seeds = run.test_env.markets.np_random_seed + np.arange(10)
    shares = np.array([simulate(firms, 1, seed=at, **market).market_share[0] for at in seeds])
    assert np.array(returns) == pytest.approx(shares, abs=1e-5) and lengths.max() < run.max_steps


class Games(Callback):
    """Keeps the means of the games that were trained and evaluated on."""

    def on_setup(self):
        self.trained, self.evaluated = set(), []

    def on_batch_collected(self, batch):
        self.trained |= set(map(tuple, batch["state"][..., -10:].reshape(-1, 10).tolist()))

    def on_evaluation_end(self, rollouts):
        self.evaluated.append({tuple(rollout["state"][0, -10:].tolist()) for rollout in rollouts})


def games_of(run):
    games = Games()
    games.on_setup()
    run.callbacks.append(games)
    run.run()
    return games


@pytest.mark.parametrize(("model", "with_grad"), [(MlpConfig, False), (MlpConfig, True), (GruConfig, False)])
def test_habitat_lab_133_a_restored_checkpoint_meets_new_games(model, with_grad, tmp_path):
    task = MarketTask(**SHORT)
    run = experiment(task, tmp_path, model=model, checkpoint_at_end=True, collect_with_grad=with_grad)
    before = games_of(run).trained
    checkpoint = str(run.folder_name / "checkpoints" / "checkpoint_740.pt")
    patch = {"max_n_frames": 1480, "checkpoint_at_end": False}
    after, again = (games_of(Experiment.reload_from_file(checkpoint, patch)).trained for _ in range(2))
    assert len(after) == len(before) == 30 and not after & before and after == again


def test_a_static_evaluation_repeats_games_that_are_not_trained_on(tmp_path):
    games = games_of(experiment(MarketTask(**SHORT), tmp_path, evaluation_static=True))
    first, second = games.evaluated
    assert first == second and not first & games.trained


@pytest.mark.parametrize("algorithm", [MappoConfig, MasacConfig, QmixConfig, VdnConfig])
def test_a_constant_team_reward_is_refused(algorithm, tmp_path):
    for settings in (
        {},
        {"reward": "shaped"},
        {"n_firms": 3, "groups": {"all": ["firm_0", "firm_1", "firm_2"]}},
    ):
        with pytest.raises(ValueError, match=r"would learn nothing.*groups=\{'firm_0': \['firm_0'\]"):
            experiment(MarketTask(**SHORT, **settings), tmp_path, algorithm)
    for settings in ({"groups": SIDES}, {"reward": "satisfaction"}, {"n_firms": 3, "rivals": ["greedy"]}):
        run = experiment(MarketTask(**SHORT, **settings), tmp_path, algorithm)
        group, rounds = next(iter(run.group_map)), run.test_env.rollout(33)
        assert rounds["next", group, "reward"].sum(dim=(1, 2, 3)).std() > 0


def test_tasks_share_a_name_only_if_they_are_the_same():
    settings = [{}, {"horizon": 5}, {"horizon": 10}, {"scenario": "Tiny"}, {"scenario": "Tiny", "horizon": 5}]
    settings += [{"ranges": {"horizon": each}} for each in ((5, 9), (5, 8), {"values": [5, 9]})]
    settings += [{"instance": lambda rng, n: rng.random(n)}, {"instance": lambda rng, n: rng.random(n) / 2}]
    names = [MarketTask(**each).name for each in settings]
    assert len(set(names)) == len(names) and names[3] == "TINY" and "HORIZON_5" in names[1]
    elsewhere = run_python("""
        from competing_bandits_env.envs.benchmarl import MarketTask
        print(MarketTask(window=5, ranges={"horizon": (5, 9)}, workers=2).name)
    """)
    assert elsewhere.strip() == MarketTask(ranges={"horizon": (5, 9)}, window=5).name


def test_mappo_learns():
    first, *_, last = learning_curve("integrations/benchmarl_baselines.py", "mappo", "--frames", 1_536_000)
    assert first < 0.3 < 0.36 < last
