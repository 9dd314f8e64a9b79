"""Run every integration example, and the tests on the oldest and newest versions: `nox`.

`nox -s peers -- NAME` runs `benchmarks/NAME.py` with the libraries that it is timed beside.
"""

import nox

TORCH = "torch==2.13.0"
EXAMPLES = "examples/integrations"


def run_examples(session: nox.Session, *names: str) -> None:
    for name in names:
        session.run("python", f"{EXAMPLES}/{name}.py")


@nox.session
def sb3(session: nox.Session) -> None:
    session.install(TORCH, ".[train]", "stable-baselines3==2.9.2", "sb3-contrib==2.9.2")
    run_examples(session, "sb3_gymnasium", "sb3_vec_env", "sb3_self_play", "sb3_recurrent", "sb3_multi_agent")


@nox.session
def torchrl(session: nox.Session) -> None:
    session.install(TORCH, ".", "torchrl==0.15.0")
    run_examples(session, "torchrl_ippo")


def install_benchmarl(session: nox.Session) -> None:
    session.install(TORCH, ".", "torchrl==0.11.1", "hydra-core", "tqdm")
    # Its other requirements (torchvision and video codecs) serve only for logging.
    session.install("--no-deps", "benchmarl==1.5.2")


@nox.session
def benchmarl(session: nox.Session) -> None:
    install_benchmarl(session)
    for algorithm in ("ippo", "mappo"):
        session.run("python", f"{EXAMPLES}/benchmarl_baselines.py", algorithm, "--frames", "51200")


@nox.session(default=False)
def peers(session: nox.Session) -> None:
    install_benchmarl(session)
    session.install("envpool==1.2.5", "scipy", "seaborn", "vmas==1.5.2")
    session.install("--no-deps", "SMPyBandits==0.9.7")  # its policies import only SciPy and seaborn
    for name in session.posargs or ("speed", "policies", "multi_agent"):
        session.run("python", f"benchmarks/{name}.py")


@nox.session
def tianshou(session: nox.Session) -> None:
    session.install(TORCH, ".", "tianshou==2.1.0")
    run_examples(session, "tianshou_dqn")


@nox.session
def agilerl(session: nox.Session) -> None:
    session.install(TORCH, ".", "agilerl==2.58.0", "peft")
    run_examples(session, "agilerl_ippo", "epymarl_market")


@nox.session
def rllib(session: nox.Session) -> None:
    session.install(TORCH, ".", "ray[rllib]==2.61.0")
    session.env["RAY_ENABLE_AUTO_CONNECT"] = "0"  # the example is in-process, and must never start Ray
    run_examples(session, "rllib_adapter")


@nox.session
def rl_zoo(session: nox.Session) -> None:
    session.install(TORCH, ".", "rl_zoo3==2.9.2")
    session.run(
        *("python", "-m", "rl_zoo3.train", "--algo", "ppo", "--env", "CompetingBandits-HeavyTail-DG-v0"),
        *("--gym-packages", "competing_bandits_env", "--conf-file", f"{EXAMPLES}/rl_zoo_ppo.yml"),
        *("--n-timesteps", "50000", "--seed", "0", "--log-folder", session.create_tmp()),
    )


def run_core_tests(session: nox.Session, *pins: str) -> None:
    """The tests that need no torch. They cover all of our use of Numba's internals and of bytecode."""
    session.install(".[studies]", "pytest", "pytest-xdist", "hypothesis", *pins)
    tests = ("tests/market", "tests/policy", "tests/test_simulate.py", "tests/envs/test_threads.py")
    session.run("pytest", "--numprocesses", "auto", *tests, "tests/envs/test_lookahead.py")


@nox.session(python="3.11")
def oldest(session: nox.Session) -> None:
    pins = ("numba==0.61.0", "numpy==1.26.0", "pyarrow==15.0.0", "gymnasium==1.2.2", "pettingzoo==1.26.0")
    run_core_tests(session, *pins)


@nox.session(python="3.14")
def newest(session: nox.Session) -> None:
    run_core_tests(session, "numba==0.68.*")
