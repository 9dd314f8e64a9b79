"""Run every integration example, each in a venv of its own because their pins conflict: `nox`."""

import nox

TORCH = "torch==2.13.0"
EXAMPLES = "examples/integrations"


def run_examples(session: nox.Session, *names: str) -> None:
    for name in names:
        session.run("python", f"{EXAMPLES}/{name}.py")


@nox.session
def sb3(session: nox.Session) -> None:
    session.install(TORCH, ".[train]", "stable-baselines3==2.9.2", "sb3-contrib==2.9.2", "supersuit==3.11.0")
    run_examples(session, "sb3_gymnasium", "sb3_vec_env", "sb3_self_play", "sb3_recurrent", "supersuit_sb3")


@nox.session
def torchrl(session: nox.Session) -> None:
    session.install(TORCH, ".", "torchrl==0.15.0")
    run_examples(session, "torchrl_ippo")


@nox.session
def benchmarl(session: nox.Session) -> None:
    session.install(TORCH, ".", "torchrl==0.11.1", "hydra-core", "tqdm")
    # Its other requirements (torchvision and video codecs) serve only for logging.
    session.install("--no-deps", "benchmarl==1.5.2")
    run_examples(session, "benchmarl_ippo_mappo")


@nox.session
def tianshou(session: nox.Session) -> None:
    session.install(TORCH, ".", "tianshou==2.1.0")
    run_examples(session, "tianshou_dqn")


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
