"""The largest requests that are accepted. Each is checked before anything is allocated."""

from competing_bandits_env.checks import check_count

MAX_ARMS = 10_000
MAX_FIRMS = 1_000
MAX_WINDOW = 10**6
MAX_ROUNDS = 10**9  # for each phase
MAX_EXTERNALITY = 10**6
MAX_GAMES = 10**8
MAX_ENVS = 10**6
MAX_WORKERS = 1_024
MAX_FRAMES = 500
MAX_BYTES = 4 * 10**9  # for a batch's state, and for trajectories
MAX_RESULT_BYTES = 8 * 10**9  # which holds MAX_GAMES games of up to five firms


def available_cores() -> int:
    """Those that this process may use, within any quota of its container."""
    import loky  # here, to keep it out of the package's import

    return loky.cpu_count()


def check_workers(workers: int | None) -> int | None:
    return None if workers is None else check_count("workers", workers, 1, MAX_WORKERS)


def check_size(what: str, n_bytes: int, remedy: str, limit: int = MAX_BYTES) -> None:
    if n_bytes > limit:
        raise ValueError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB; the limit is {limit / 1e9:g} GB. {remedy}"
        )
