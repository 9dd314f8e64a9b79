"""No run plays stale code, or is taken for another run."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from competing_bandits_agents.rl import train
from competing_bandits_env import compiled, make_policy, simulate, sweep
from competing_bandits_env.cli import main
from competing_bandits_env.experiments.storage import folders
from competing_bandits_env.policy.fingerprint import fingerprint
from support import run_python

ONE_ARM_PAYS = {"instance": [0.0, 1.0], "horizon": 5}
TRAINING = {"steps": 64, "eval_games": 2, "horizon": 5, "progress": False, "ppo": {"n_envs": 4, "n_steps": 8}}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def arm_of(policy):
    return simulate([policy], 1, **ONE_ARM_PAYS).total_reward[0] // 5


IMPORTS = {
    "params.py": "from params import ARM\ndef mine(firm): return ARM",
    "utils/params.py": "import utils.params\ndef mine(firm): return utils.params.ARM",
    "late.py": "def mine(firm):\n    import late\n    return late.ARM",
    "lib/far.py": "import sys, pathlib\nsys.path.append(str(pathlib.Path(__file__).parent / 'lib'))\n"
    "from far import ARM\ndef mine(firm): return ARM",
}


@pytest.mark.parametrize("helper", IMPORTS)
def test_each_file_gets_its_own_neighbours(helper):
    for arm in range(2):
        write({f"v{arm}/firm.py": IMPORTS[helper], f"v{arm}/{helper}": f"ARM = {arm}"})
    assert [arm_of(policy) for policy in [make_policy(f"v{arm}/firm.py:mine") for arm in range(2)]] == [0, 1]


@pytest.mark.parametrize("name", ["firm.py:mine", "firm:mine"])
@pytest.mark.parametrize("helper", IMPORTS)
def test_an_edited_helper_plays_at_once_and_makes_another_study(helper, name, monkeypatch):
    study = {"lineups": [[name]], "n_games": 1, "settings": ONE_ARM_PAYS}
    write({"firm.py": IMPORTS[helper], helper: "ARM = 0"})
    assert sweep(study, "first").total_reward[0] == 0
    write({helper: "ARM = 1"})
    assert sweep(study, "second").total_reward[0] == 5
    with pytest.raises(ValueError, match=r"differs in: policies\.mine"):
        sweep(study, "first")
    assert "firm" not in sys.modules


@pytest.mark.parametrize(
    "policy",
    [
        "def mine(firm, path): return int(open(path + '/arm.txt').read())",
        "def mine(firm, path): return int(open('data/arm.txt').read())",
    ],
)
def test_files_that_are_read_in_play_count_from_the_study_and_are_checked(policy):
    option = "data" if "path +" in policy else "unused"
    study = f'lineups = [[{{policy = "firm.py:mine", path = "{option}"}}]]\nn_games = 1\n'
    study += "[settings]\ninstance = [0, 1]\nhorizon = 5"
    write({"study/firm.py": policy, "study/s.toml": study, "study/data/arm.txt": "1", "data/arm.txt": "0"})
    assert sweep("study/s.toml", "out").total_reward[0] == 5
    write({"study/data/arm.txt": "0"})
    with pytest.raises(ValueError, match=r"policies\.mine.*cell 0 now gives other games"):
        sweep("study/s.toml", "out")


def test_a_policys_own_log_does_not_make_another_study():
    write({"firm.py": "def mine(firm):\n    with open('log.txt', 'a') as log: log.write('x')\n    return 0"})
    write({"log.txt": ""})
    for _ in range(2):
        sweep({"lineups": [["firm.py:mine"]], "n_games": 1, "settings": ONE_ARM_PAYS}, "out")
    assert Path("log.txt").read_text(encoding="utf-8").startswith("x" * 25)


def rival_file(arm):
    write({"r.py": f"def rival(firm): return {arm}"})
    return {"rivals": ["r.py:rival"]}


def rival_weights(which):
    make_policy(["ppo_uniform", "ppo_heavy_tail"][which]).save("rival.safetensors")
    return {"rivals": ["rival.safetensors"]}


def rival_network(seed):
    torch.manual_seed(seed)
    network = torch.nn.Linear(38, 10)
    return {"rivals": [lambda firm: network(torch.as_tensor(firm.observation)).argmax().item()]}


@pytest.mark.parametrize(
    "version",
    [
        rival_file,
        rival_weights,
        rival_network,
        lambda arm: {"rivals": [compiled(lambda firm: arm)]},
        lambda top: {"instance": lambda rng, n_arms: rng.random(n_arms) / (1 + top)},
    ],
)
def test_training_against_anything_changed_is_another_run(version):
    for _ in range(2):
        train("run", **version(0), **TRAINING)
    with pytest.raises(ValueError, match=r"another run, which differs in: (rivals|settings\.instance)"):
        train("run", **version(1), **TRAINING)


def test_a_fingerprint_is_the_same_in_every_process():
    program = """
        import dataclasses, numpy as np, torch
        from competing_bandits_env import Policy, make_policy
        from competing_bandits_env.policy.fingerprint import fingerprint
        torch.manual_seed(0)
        NET, WORDS = torch.nn.Linear(2, 2), {"a", "b", "c", "d"}
        @dataclasses.dataclass
        class Mine(Policy):
            table: np.ndarray
            def act(self, firm): return NET(self.table) if firm.phase in {"x", "y", "z"} else len(WORDS)
        for size in (3, 4):
            print(fingerprint(Mine(np.arange(size))))
    """
    printed = run_python(program)
    assert printed == run_python(program) and len(set(printed.splitlines())) == 2


def test_a_new_release_or_option_leaves_a_folder_its_studys(monkeypatch):
    study = {"policies": ["greedy"], "n_games": 2, "settings": {"horizon": 5}}
    sweep(study, "out")
    manifest = json.loads(Path("out/manifest.json").read_bytes())
    assert manifest["settings"] == {"horizon": [5]}
    monkeypatch.setattr(folders, "package_version", lambda: "9.0")
    sweep(study | {"policies": ["DG(ties=random)"]}, "out")
    greedy = make_policy("greedy")
    greedy.a_later_option = np.ones(3)
    assert fingerprint(greedy) == manifest["policies"]["greedy"]


def test_built_in_policies_keep_the_fingerprints_that_folders_hold():
    names = ("greedy", "DEG(epsilon=0.2)", "ucb(gamma=2)", "generalist")
    assert [fingerprint(make_policy(name))[:8] for name in names] == [
        "9a4dc1cd",
        "8b9cb1ee",
        "968cfe3b",
        "2b3baf5a",
    ]


def test_a_folder_in_use_is_refused(capsys):
    def rival(firm):
        if firm.round == 0 and any(Path("run").glob("*")):  # the trial games come before the folder
            train("run", rivals=[rival], **TRAINING)
        return 0

    with pytest.raises(ValueError, match="in use by a run that has not finished"):
        train("run", rivals=[rival], **TRAINING)


def test_training_leaves_a_users_files_alone(capsys):
    write({"learning_curve.png": "precious"})
    assert main(["train", "--out", ".", "--steps", "64"]) == 2
    assert "holds files that this command did not write" in capsys.readouterr().err
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"learning_curve.png": b"precious"}


def test_compiling_a_named_files_function_does_not_run_the_file_again(capsys):
    source = (
        "from competing_bandits_env import compiled\nprint('ran')\n@compiled\ndef mine(firm): return 7 % 2"
    )
    write({"run_once.py": source})
    simulate(["run_once.py:mine"], 1, **ONE_ARM_PAYS)
    assert capsys.readouterr().out == "ran\n" and "run_once" not in sys.modules
