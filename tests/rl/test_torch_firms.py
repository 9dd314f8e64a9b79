import gymnasium
import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import nn
from torchrl.data import Composite, Unbounded
from torchrl.envs import (
    CatFrames,
    DTypeCastTransform,
    ExplorationType,
    FrameSkipTransform,
    GymWrapper,
    InitTracker,
    ObservationNorm,
    RewardSum,
    TensorDictPrimer,
    TransformedEnv,
    set_exploration_type,
)
from torchrl.modules import GRUModule, MultiAgentMLP, ProbabilisticActor, QValueModule

from competing_bandits_agents.rl import from_torch
from competing_bandits_env import simulate
from competing_bandits_env.competing_bandits_v0 import parallel_env, vector_env
from competing_bandits_env.envs.torchrl import TorchRLMarketEnv
from support import ID, SHORT, learning_curve, play_parallel

MARKET = SHORT | {
    "choice": "softmax",
    "choice_temperature": 0.5,
    "head_start": 4,
    "incumbent_keeps": "reputation",
}
SEEN = ("firm", "observation")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def lively(network):
    """Large weights, so that an untrained network's arm depends on what it sees."""
    for weights in network.parameters():
        nn.init.normal_(weights, std=0.7)
    return network


class WithCell(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.GRUCell(38, 16), nn.Linear(16, 10)

    def forward(self, seen, state):
        state = self.cell(seen, state)
        return self.head(state), state


class WithLSTM(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(38, 7, num_layers=2), nn.Linear(7, 10, bias=False)

    def forward(self, seen, state):
        outputs, state = self.lstm((20 * seen[None]).sin(), state)
        return self.head(outputs[0]), outputs.sum(), state


class WithValue(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(38, 16), nn.Dropout(), nn.Tanh(), nn.Linear(16, 10))

    def forward(self, seen):
        return torch.distributions.Categorical(logits=self.layers(seen)), seen.sum(1)


def assert_same_game(firms, seed, arms, served, **settings):
    """`arms` and `served` are (rounds, learners), from the user's own loop."""
    pulls = simulate(firms, 1, seed=seed, details=True, **settings).pulls[0]
    for firm in range(arms.shape[1]):
        assert np.bincount(arms[served[:, firm], firm], minlength=10).tolist() == pulls[firm].tolist()
    return (pulls > 0).sum(axis=1).max()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("kind", [WithCell, WithLSTM, WithValue])
@torch.no_grad()
def test_a_module_plays_as_it_did_among_many_learners(kind, dtype):
    network, envs = lively(kind()).to(dtype), vector_env(6, **MARKET)
    firm = from_torch(network, envs)
    network.eval()
    (seen, _), state, rounds = envs.reset(seed=0), None, []
    for _ in range(37):
        seen = torch.from_numpy(seen).flatten(0, 1).to(dtype)
        logits, *_, state = (network(seen)[0].logits, None) if kind is WithValue else network(seen, state)
        arms = logits.argmax(1).reshape(6, 2).numpy()
        seen, _, _, _, infos = envs.step(arms)
        rounds.append((arms, infos["served"]))
    arms, served = (np.array(each) for each in zip(*rounds, strict=True))
    lively(network)  # the firm has its own copy
    assert max(assert_same_game([firm] * 2, at, arms[:, at], served[:, at], **MARKET) for at in range(6)) > 1
    shares = simulate([firm, "greedy"], 40, **MARKET).market_share
    assert play_parallel(parallel_env(**MARKET), [firm, "greedy"], 0)[0] / 30 == pytest.approx(shares[0])


@torch.no_grad()
def test_a_recurrent_module_from_gymnasium_sees_only_its_own_customers():
    network, env = lively(WithCell()), gymnasium.make(ID, rivals=["greedy"], **MARKET)
    firm = from_torch(network, env, first_state=lambda count: torch.ones(count, 16))
    for seed in range(5):
        (seen, _), state, arms, done = env.reset(seed=seed), torch.ones(1, 16), [], False
        while not done:
            logits, state = network(torch.from_numpy(seen)[None], state)
            arms.append([int(logits.argmax())])
            seen, _, done, _, _ = env.step(arms[-1][0])
        assert_same_game([firm, "greedy"], seed, np.array(arms), np.ones((len(arms), 1), bool), **MARKET)


def actor(group="firm", n_agents=2, key=None, size=38, **options):
    layers = MultiAgentMLP(
        size, 10, n_agents, **{"centralized": False, "share_params": False, "depth": 1} | options
    )
    return ProbabilisticActor(
        TensorDictModule(lively(layers), [key or (group, "observation")], [(group, "logits")]),
        in_keys={"logits": (group, "logits")},
        out_keys=[(group, "action")],
        distribution_class=torch.distributions.Categorical,
    )


class ByFirm(nn.GRUCell):
    def forward(self, seen, state, is_init):
        state = torch.where(is_init[..., None], 0, state)
        state = super().forward(seen.flatten(0, 1), state.flatten(0, 1)).unflatten(0, (-1, 2))
        return state[..., :10], state


def recurrent(env):
    network = lively(ByFirm(38, 16))
    keys = [SEEN, ("firm", "memory"), "is_init"], [("firm", "action_value"), ("next", "firm", "memory")]
    picks = QValueModule(
        "categorical",
        ("firm", "action_value"),
        out_keys=[("firm", k) for k in ("action", "action_value", "best")],
    )
    primer = TensorDictPrimer(
        Composite(firm=Composite(memory=Unbounded((6, 2, 16)), shape=(6, 2)), shape=(6,))
    )
    env = TransformedEnv(env, InitTracker()).append_transform(primer)
    return TensorDictSequential(TensorDictModule(network, *keys), picks), env


@pytest.mark.parametrize("case", ["own weights", "groups", "recurrent"])
@torch.no_grad()
def test_a_torchrl_policy_plays_as_it_did_in_a_rollout(case):
    groups = {"second": ["firm_1"], "first": ["firm_0"]} if case == "groups" else None
    env = TorchRLMarketEnv(6, groups, **MARKET)
    policy = TensorDictSequential(*(actor(name, 1) for name in groups)) if groups else actor()
    policy, env = recurrent(env) if case == "recurrent" else (policy, TransformedEnv(env, RewardSum()))
    firms = [from_torch(policy, env, agent) for agent in ("firm_0", "firm_1")]
    env.set_seed(0)
    with set_exploration_type(ExplorationType.DETERMINISTIC):
        rounds = env.rollout(37, policy)
    names = sorted(groups or ["firm"])
    arms = torch.cat([rounds[name, "action"] for name in names], 2).numpy()
    served = torch.cat([rounds["next", name, "served"] for name in names], 2)[..., 0].numpy()
    first = env.base_env.markets.np_random_seed
    assert max(assert_same_game(firms, first + at, arms[at], served[at], **MARKET) for at in range(6)) > 1


@pytest.mark.parametrize("form", ["policy", "module", "float64"])
@torch.no_grad()
def test_mujoco_playground_267_a_network_behind_observation_norm_plays_scaled_or_is_refused(form):
    network = lively(nn.Linear(38, 10, dtype=torch.float64 if form == "float64" else None))
    policy = ProbabilisticActor(
        TensorDictModule(network, [SEEN], [("firm", "logits")]),
        in_keys={"logits": ("firm", "logits")},
        out_keys=[("firm", "action")],
        distribution_class=torch.distributions.Categorical,
    )
    env = TransformedEnv(TorchRLMarketEnv(6, **MARKET), ObservationNorm(-2.0, 4.0, [SEEN]))
    if form == "float64":
        env.append_transform(DTypeCastTransform(torch.float32, torch.float64, [SEEN]))
    given = network if form == "module" else policy
    with pytest.raises(ValueError, match="has ObservationNorm"):
        from_torch(given, env)
    firm = from_torch(given, env, normalize=lambda seen: 4 * seen - 2)
    env.set_seed(0)
    with set_exploration_type(ExplorationType.DETERMINISTIC):
        rounds = env.rollout(37, policy)
    arms, served = rounds["firm", "action"].numpy(), rounds["next", "firm", "served"][..., 0].numpy()
    first = env.base_env.markets.np_random_seed
    assert (
        max(assert_same_game([firm] * 2, first + at, arms[at], served[at], **MARKET) for at in range(6)) > 1
    )


class Remembering(nn.Linear):
    """Keeps what its last call made, as REINFORCE does for its update."""

    def __init__(self):
        super().__init__(38, 10)
        self.saved = {"log_probs": []}

    def forward(self, seen):
        self.last = torch.distributions.Categorical(logits=super().forward(seen))
        self.saved["log_probs"].append(self.last.logits[:, 0])
        return self.last


def test_a_module_that_keeps_its_last_distribution_plays_and_can_still_learn():
    network, plain = lively(Remembering()), nn.Linear(38, 10)
    plain.load_state_dict(network.state_dict())
    network(torch.rand(3, 38))
    ours, theirs = (
        simulate([from_torch(each, vector_env()), "DG"], 9, **MARKET) for each in (network, plain)
    )
    assert (ours.regret == theirs.regret).all()
    (kept,) = network.saved["log_probs"]
    (kept.sum() + network.last.entropy().sum()).backward()
    assert network.weight.grad.any()


@torch.no_grad()
def test_torchrls_own_recurrent_module_plays_as_it_did_through_gymnasium():
    gru = GRUModule(38, 16, in_key="observation", out_key="hidden")
    head = TensorDictModule(nn.Linear(16, 10), ["hidden"], ["action_value"])
    policy = lively(TensorDictSequential(gru, head, QValueModule("categorical")))
    inner = GymWrapper(gymnasium.make(ID, rivals=["greedy"], **MARKET), categorical_action_encoding=True)
    env = TransformedEnv(inner, InitTracker()).append_transform(gru.make_tensordict_primer())
    firm = from_torch(policy, env)
    for seed in range(4):
        arms = env.rollout(99, policy, tensordict=env.reset(seed=seed), auto_reset=False)["action"].numpy()[
            :, None
        ]
        assert_same_game([firm, "greedy"], seed, arms, np.ones(arms.shape, bool), **MARKET)


@pytest.mark.parametrize("last", [nn.Identity(), nn.Softmax(1)])
def test_sampling_follows_the_networks_chances(last):
    network, chances = nn.Linear(17, 3), [0.1, 0.3, 0.6]
    network.weight.data.zero_()
    network.bias.data = torch.tensor(chances).log()
    firm = from_torch(nn.Sequential(network, last), vector_env(n_arms=3), deterministic=False)
    pulls = simulate([firm], 100, n_arms=3, horizon=80, details=True).pulls.sum((0, 1))
    assert pulls / 10_000 == pytest.approx(chances, abs=0.02)


class OverFirms(WithLSTM):
    def forward(self, seen, state):
        outputs, state = self.lstm(seen, state)
        return self.head(outputs), state


class Standardising(nn.Linear):
    def forward(self, seen):
        return super().forward(seen - seen.mean(0))


def transformed(transform):
    return TransformedEnv(TorchRLMarketEnv(2), transform)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: (nn.Linear(38, 10),), "env must be the environment"),
        (lambda: (nn.Linear(39, 10), vector_env()), r"cannot play observations of shape \(firms, 38\)"),
        (lambda: (nn.Linear(38, 1), vector_env()), r"gives the shape \(11, 1\)"),
        (lambda: (nn.ModuleList([nn.Linear(38, 10)]), vector_env()), "actor passed alone"),
        (lambda: (OverFirms(), vector_env()), "takes the firms for a sequence"),
        (lambda: (Standardising(38, 10), vector_env()), "depend on the other firms"),
        (
            lambda: (nn.Linear(38, 10), gymnasium.wrappers.NormalizeObservation(gymnasium.make(ID))),
            "has Normalize",
        ),
        (
            lambda: (nn.Linear(38, 10), gymnasium.wrappers.vector.NormalizeObservation(vector_env())),
            "has Normalize",
        ),
        (lambda: (actor(centralized=True), TorchRLMarketEnv(2)), "reads other firms' observations"),
        (lambda: (actor(key="state"), TorchRLMarketEnv(2, return_state=True)), "reads state"),
        (lambda: (actor(), transformed(ObservationNorm(0.5, 2.0, [SEEN]))), "has ObservationNorm"),
        (lambda: (actor(size=76), transformed(CatFrames(2, -1, [SEEN]))), "has CatFrames"),
        (lambda: (actor(), transformed(FrameSkipTransform(2))), "has FrameSkipTransform"),
        (
            lambda: (nn.Linear(38, 10), transformed(ObservationNorm(0.5, 2.0, [SEEN], [("firm", "scaled")]))),
            "has ObservationNorm",
        ),
        (lambda: (nn.Linear(38, 10), GymWrapper(gymnasium.make(ID), frame_skip=2)), "has GymWrapper"),
        (lambda: (actor(), vector_env()), "needs the TorchRL environment"),
        (lambda: (actor("other"), TorchRLMarketEnv(2)), "does not act for any group"),
    ],
)
def test_what_cannot_play_as_it_trained_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        from_torch(*arguments())


def test_a_market_that_lacks_its_features_is_refused():
    firm = from_torch(nn.Linear(39, 10), vector_env(observation="public"))
    with pytest.raises(ValueError, match="trained on public observations with n_firms=2"):
        simulate([firm, "DG", "DG"])
    with pytest.raises(ValueError, match=r"through from_torch\(network, env\)"):
        simulate([actor(), "DG"])


def test_the_single_file_ippo_learns_and_logs(tmp_path):
    first, *_, last = learning_curve("ippo.py", "--steps", 250_000, "--tensorboard", tmp_path)
    assert first < 0.35 < 0.48 < last
    logged = EventAccumulator(str(tmp_path)).Reload().Scalars("share_against_greedy")
    assert logged[-1].value == pytest.approx(last, abs=0.001)
