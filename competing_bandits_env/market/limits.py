"""The largest requests that are accepted. Each is checked before anything is allocated."""

MAX_ARMS = 10_000
MAX_FIRMS = 1_000
MAX_WINDOW = 10**6
MAX_ROUNDS = 10**9  # for each phase
MAX_EXTERNALITY = 10**6
MAX_GAMES = 10**8
MAX_ENVS = 10**6
MAX_WORKERS = 1_024
MAX_FRAMES = 500
MAX_BYTES = 4 * 10**9  # for each of: a batch's state, a result, its trajectories


def check_size(what: str, n_bytes: int, remedy: str) -> None:
    if n_bytes > MAX_BYTES:
        raise ValueError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB; the limit is {MAX_BYTES / 1e9:g} GB. {remedy}"
        )
