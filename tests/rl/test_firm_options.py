"""A network that learned with a view or a stride plays as a firm the games that it played in training."""

import itertools
import json

import gymnasium
import numpy as np
import pytest
import safetensors
import torch
from gymnasium import spaces, wrappers
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import nn
from torchrl.modules import MultiAgentMLP, QValueModule

from competing_bandits_agents.rl import (
    ArmNetwork,
    EquivariantPolicy,
    MarketVecEnv,
    MultiAgentVecEnv,
    SelfPlayVecEnv,
    TrainedFirm,
    from_sb3,
    from_torch,
    load_firm,
    train,
)
from competing_bandits_env import Player, batched, competing_bandits_v0, make_policy, simulate
from competing_bandits_env.envs.torchrl import TorchRLMarketEnv
from competing_bandits_env.policy.fingerprint import fingerprint
from support import ID

SEED, N_GAMES = 5, 3
BASE = {"n_firms": 2, "n_arms": 4, "horizon": 50, "warm_start": 3, "window": 8, "instance": "uniform"}
BASE |= {"choice": "hardmax_random", "choice_epsilon": 0.5}
MARKETS = {
    "plain": BASE,
    "public drift": BASE | {"n_firms": 3, "observation": "public", "drift": 0.05, "data_sharing": 0.3},
    "late": BASE | {"head_start": 6, "incumbent": 1, "incumbent_keeps": "reputation", "warm_start": 0},
}
OPTIONS = [{"view": "ranked"}, {"stride": 0.3}, {"view": "ranked", "stride": 0.3}]
#: A view, a stride and a number of learners, where 0 stands for Gymnasium's one. Each meets every market.
CASES = [
    pytest.param(
        [*MARKETS.values()][(at + n_learners) % 3] | {"view": view, "stride": stride},
        n_learners,
        id=f"{view}-{stride}-{n_learners}",
    )
    for at, (stride, view) in enumerate(itertools.product([0, 0.3], [None, "ranked", "raw"]))
    for n_learners in range(3)
]


def scrambled(network):
    """Large random weights and no biases, so that the arm depends on all of the input."""
    generator = torch.Generator().manual_seed(0)
    for parameter in network.parameters():
        nn.init.normal_(parameter, std=1.0 * (parameter.ndim > 1), generator=generator)
    return network


def make_env(settings, n_learners, rival="thompson"):
    rivals = [rival] + ["thompson"] * settings["n_firms"]
    rivals = rivals[: settings["n_firms"] - max(n_learners, 1)]
    if n_learners:
        return competing_bandits_v0.parallel_env(rivals=rivals, **settings)
    return gymnasium.make(ID, rivals=rivals, **settings).unwrapped


def outcomes_in(env, act):
    """Play some games with `act(observations, infos, state) -> (actions, state)`."""
    outcomes, is_parallel, games = [], hasattr(env, "agents"), env.games
    for game in range(N_GAMES):
        (seen, infos), state, done = env.reset(seed=None if game else SEED), None, False
        while not done:
            if is_parallel:
                actions, state = act(np.stack([*seen.values()]), [*infos.values()], state)
                seen, *_, infos = env.step(dict(zip(seen, actions, strict=True)))
                done = not env.agents
            else:
                actions, state = act(seen[None], [infos], state)
                seen, _, done, _, infos = env.step(actions[0])
        shares = games.firms["won"][0] / env.horizon
        outcomes.append([games.games["regret"][0], games.competition_rewards()[0], *shares])
    return outcomes


def in_training(act, settings, n_learners, rival="thompson"):
    return outcomes_in(make_env(settings, n_learners, rival), act)


def as_firm(firm, settings, n_learners):
    market = {name: v for name, v in settings.items() if name not in ("view", "stride", "observation")}
    firms = [firm] * max(n_learners, 1)
    result = simulate(firms + ["thompson"] * (settings["n_firms"] - len(firms)), N_GAMES, seed=SEED, **market)
    return np.column_stack([result.regret, result.total_reward, result.market_share]).tolist()


def by_players(firm, settings, n_learners):
    env = make_env(settings, n_learners)
    players = [Player(firm, env, f"firm_{index}") for index in range(max(n_learners, 1))]
    return outcomes_in(env, lambda seen, infos, _: (list(map(Player.act, players, seen, infos)), None))


def assert_plays_as_trained(firm, act, settings, n_learners):
    """In `simulate`, through `Player`s, and as the rival of the network itself."""
    expected = in_training(act, settings, n_learners)
    assert as_firm(firm, settings, n_learners) == expected
    assert by_players(firm, settings, n_learners) == expected
    assert in_training(act, settings, min(n_learners, 1), firm) == as_firm(firm, settings, 2)


def vec_env(settings, n_learners):
    return (MultiAgentVecEnv if n_learners else MarketVecEnv)(1, **settings)


def predicting(model):
    return lambda seen, infos, state: model.predict(seen, state, deterministic=True)


def sb3_model(kind, env):
    algorithm, policy, options = {
        "PPO": (PPO, "MlpPolicy", {"net_arch": [16]}),
        "DQN": (DQN, "MlpPolicy", {"net_arch": [16], "activation_fn": nn.Tanh}),
        "recurrent": (RecurrentPPO, "MlpLstmPolicy", {"net_arch": [], "lstm_hidden_size": 8}),
        "equivariant": (PPO, EquivariantPolicy, {}),
    }[kind]
    model = algorithm(
        policy, env, policy_kwargs=options, seed=0, **{"buffer_size": 9} if kind == "DQN" else {}
    )
    scrambled(model.policy)
    return model


def reloaded(model, folder, **options):
    model.save(folder / "model")
    return type(model).load(folder / "model", **options)


@pytest.mark.parametrize(("settings", "n_learners"), CASES)
def test_a_saved_recurrent_model_plays_as_it_was_trained(settings, n_learners, tmp_path):
    model = sb3_model("recurrent", vec_env(settings, n_learners))
    firm = from_sb3(reloaded(model, tmp_path), normalize=False)
    assert_plays_as_trained(firm, predicting(model), settings, n_learners)


@pytest.mark.parametrize(("settings", "n_learners"), CASES)
def test_a_model_is_a_policy_with_its_options(settings, n_learners):
    model = sb3_model("DQN" if n_learners == 1 else "PPO", vec_env(settings, n_learners))
    assert_plays_as_trained(model, predicting(model), settings, n_learners)


class Recurrent(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.cell, self.head = nn.GRUCell(size, 8), nn.Linear(8, 4)

    def forward(self, seen, state):
        state = self.cell(seen, state)
        return self.head(state), state


@pytest.mark.parametrize("is_recurrent", [False, True])
@pytest.mark.parametrize(("settings", "n_learners"), CASES)
@torch.no_grad()
def test_a_torch_module_plays_as_it_was_trained(settings, n_learners, is_recurrent):
    env = make_env(settings, n_learners)
    size = env.observation_size
    network = scrambled(Recurrent(size) if is_recurrent else nn.Linear(size, 4))

    def act(seen, infos, state):
        logits, state = (
            network(torch.tensor(seen), state) if is_recurrent else (network(torch.tensor(seen)), 0)
        )
        return logits.argmax(1).tolist(), state

    assert_plays_as_trained(from_torch(network, env), act, settings, n_learners)


@pytest.mark.parametrize("n_learners", [0, 2])
@torch.no_grad()
def test_an_arm_network_is_compiled_with_its_options(n_learners):
    settings = MARKETS["public drift"] | {"view": "ranked", "stride": 0.3}
    env = make_env(settings, n_learners)
    network = scrambled(ArmNetwork(env))

    def act(seen, infos, state):
        return network(torch.tensor(seen)).argmax(1).tolist(), None

    assert isinstance(from_torch(network, env), TrainedFirm)
    assert_plays_as_trained(from_torch(network, env), act, settings, n_learners)


@pytest.mark.parametrize("options", [*OPTIONS, {"view": "raw", "stride": 0.3}])
@torch.no_grad()
def test_a_torchrl_policy_plays_as_in_its_rollout(options):
    env = TorchRLMarketEnv(1, seed=0, **BASE, **options)
    network = scrambled(
        MultiAgentMLP(env.markets.observation_size, 4, 2, centralized=False, share_params=False)
    )
    keys = [("firm", name) for name in ("observation", "action_value", "action", "chosen_action_value")]
    policy = TensorDictSequential(
        TensorDictModule(network, keys[:1], keys[1:2]),
        QValueModule("categorical", keys[1], out_keys=[keys[2], keys[1], keys[3]]),
    )
    env.rollout(99, policy)
    firms = [from_torch(policy, env, agent) for agent in ("firm_0", "firm_1")]
    result = simulate(firms, 1, seed=env.markets.np_random_seed, details=True, **BASE)
    assert result.pulls[0].tolist() == env.markets.games.firms["pulls"][0].tolist()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *(("equivariant", {"view": "ranked", "stride": stride}) for stride in (0, 0.3)),
        ("PPO", {"stride": 0.3}),
        ("recurrent", {"view": "raw", "stride": 0.3}),
    ],
)
@pytest.mark.parametrize("market", ["late", "public drift"])
def test_each_slot_of_self_play_is_a_game_among_the_models_firms(market, kind, options):
    settings = MARKETS[market] | options | {"reward": "shaped"}
    env = SelfPlayVecEnv(2, **settings)
    env.share(model := sb3_model(kind, env))
    model.policy.load_state_dict({name: -each for name, each in model.policy.state_dict().items()})
    env.seed(SEED)
    seen, state, returns, going = env.reset(), None, 0, np.ones(env.num_envs, bool)
    while going.any():
        actions, state = model.predict(seen, state, deterministic=True)
        seen, rewards, dones, _ = env.step(actions)
        returns, going = returns + rewards * going, going & ~dones
    config = env.envs.config
    shares = [
        simulate([model] * config.n_firms, 1, seed=SEED + at, config=config).market_share for at in (0, 1)
    ]
    assert returns == pytest.approx(np.ravel(shares), abs=1e-5)


RANKED = BASE | {"view": "ranked", "stride": 0.3, "drift": 0.05}


@pytest.mark.parametrize("kind", ["PPO", "equivariant"])
def test_the_options_outlast_a_wrapper_that_makes_the_observation_space_anew(kind, tmp_path):
    model = sb3_model(kind, wrappers.FlattenObservation(make_env(RANKED, 0)))
    assert not hasattr(model.observation_space, "market")
    firm = from_sb3(reloaded(model, tmp_path), normalize=False)
    assert as_firm(firm, RANKED, 0) == in_training(predicting(model), RANKED, 0)


class OwnSpaces(gymnasium.Env):
    def __init__(self):
        market = make_env(RANKED, 0)
        self.observation_space, self.action_space = spaces.Box(0, 1, (32,)), spaces.Discrete(4)
        self.reset, self.step = market.reset, market.step


def test_a_model_whose_spaces_say_nothing_needs_its_environment(tmp_path):
    model = sb3_model("PPO", OwnSpaces())
    for each in (model, reloaded(model, tmp_path)):
        with pytest.raises(ValueError, match=r"do not say which.*from_sb3\(model, env=...\)"):
            from_sb3(each, normalize=False)
        firm = from_sb3(each, env=make_env(RANKED, 0), normalize=False)
        assert as_firm(firm, RANKED, 0) == in_training(predicting(model), RANKED, 0)
    with pytest.raises(ValueError, match="env must be the environment that the network was trained in"):
        from_sb3(model, env=ID, normalize=False)


@pytest.mark.parametrize(("change", "n_learners"), [({"stride": 0.6}, 0), ({"view": None}, 0), ({}, 1)])
def test_a_model_that_moved_to_other_options_must_say_which_count(change, n_learners, tmp_path):
    later = RANKED | change
    model = reloaded(sb3_model("PPO", vec_env(RANKED, 0)), tmp_path, env=vec_env(later, n_learners))
    with pytest.raises(ValueError, match="but its environment now has"):
        from_sb3(model, normalize=False)
    for settings, count in ((RANKED, 0), (later, n_learners)):
        firm = from_sb3(model, env=make_env(settings, count), normalize=False)
        assert as_firm(firm, settings, count) == in_training(predicting(model), settings, count)


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        ((RANKED, 0), (RANKED, 2), "must be a Gymnasium one"),
        ((RANKED, 2), (RANKED, 0), "must be a PettingZoo one"),
        ((RANKED, 0), (RANKED | {"view": None}, 0), "view='ranked' and stride=0.3"),
    ],
)
def test_a_player_refuses_an_environment_whose_steps_are_not_those_of_its_training(trained, given, message):
    with pytest.raises(ValueError, match=message):
        Player(sb3_model("PPO", vec_env(*trained)), make_env(*given))


def test_a_networks_fingerprint_has_its_options():
    network, prints = nn.Linear(20, 4), set()
    cases = [(BASE, 0), *((BASE | each, 0) for each in OPTIONS), (BASE | {"stride": 0.3}, 2)]
    for case in cases:
        firms = [from_torch(network, make_env(*case)), make_policy(sb3_model("PPO", vec_env(*case)))]
        prints |= set(map(fingerprint, firms))
    assert len(prints) == 2 * len(cases)


@pytest.mark.parametrize("n_learners", [0, 1, 2])
@pytest.mark.parametrize("stride", [0, 0.3])
@pytest.mark.parametrize("market", MARKETS)
def test_a_compiled_network_plays_the_ranked_view_as_torch_did(market, stride, n_learners, tmp_path):
    settings = MARKETS[market] | {"view": "ranked", "stride": stride}
    model = sb3_model("equivariant", vec_env(settings, n_learners))
    from_sb3(model).save(tmp_path / "firm.safetensors")
    assert_plays_as_trained(tmp_path / "firm.safetensors", predicting(model), settings, n_learners)


@pytest.mark.parametrize("n_learners", [0, 1, 2])
@pytest.mark.parametrize("market", MARKETS)
def test_a_compiled_network_holds_an_arm_that_torch_scores_highest(market, n_learners, tmp_path):
    """Without the ranked view it draws among the arms that tie, so its own draws lead the game here."""
    settings = MARKETS[market] | {"stride": 0.3}
    model = sb3_model("equivariant", vec_env(settings, n_learners))
    from_sb3(model).save(tmp_path / "firm.safetensors")
    firm = load_firm(tmp_path / "firm.safetensors")

    @batched(observation=firm.observation, every_round=bool(n_learners))
    def in_torch(firms):
        logits = model.policy.mlp_extractor.forward_actor(torch.tensor(firms.observation)).detach().numpy()
        tied = logits >= logits.max(axis=1, keepdims=True) - 1e-5
        return (tied.cumsum(axis=1) > (firms.random() * tied.sum(axis=1)).astype(int)[:, None]).argmax(axis=1)

    in_torch.step_options = firm.step_options
    assert firm.step_options == (None, 0.3)
    expected = as_firm(in_torch, settings, n_learners)
    assert as_firm(firm, settings, n_learners) == by_players(firm, settings, n_learners) == expected


def test_only_a_firm_with_options_has_a_new_fingerprint_and_format(tmp_path):
    weights = make_policy("ppo_uniform").weights
    options = [{}, *OPTIONS, {"stride": 0.2}, {"stride": 0.2, "every_round": True}]
    prints = []
    for each in options:
        TrainedFirm(weights, **each).save(tmp_path / "firm.safetensors")
        with safetensors.safe_open(tmp_path / "firm.safetensors", "numpy") as file:
            assert json.loads(file.metadata()["competing_bandits"])["format_version"] == 2 + bool(each)
        loaded = load_firm(tmp_path / "firm.safetensors")
        assert (loaded.options, loaded.record) == (each, {})
        prints.append(fingerprint(loaded))
    assert len(set(prints)) == len(options) and prints[0] == fingerprint(
        [TrainedFirm, sorted(weights.items())]
    )


def test_a_search_keeps_the_options_of_its_start_when_it_resumes(tmp_path):
    options = {"view": "ranked", "stride": 0.3, "every_round": True}
    start = TrainedFirm(make_policy("ppo_uniform").weights, **options)
    for steps in (60, 120):
        firm = train(
            tmp_path, ["greedy"], start=start, steps=steps, eval_games=10, horizon=30, progress=False
        )
        assert firm.options == options


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("generalist", {"stride": 0.2}, "index has no view and no stride"),
        ("ppo_uniform", {"view": "raw"}, "view must be"),
        ("ppo_uniform", {"stride": 4}, "stride must be"),
    ],
)
def test_options_that_a_firm_cannot_play_are_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        TrainedFirm(make_policy(name).weights, **options)


def test_shared_weights_refuse_the_raw_view():
    with pytest.raises(ValueError, match="view='raw' shows none"):
        PPO(EquivariantPolicy, MarketVecEnv(1, view="raw"))
