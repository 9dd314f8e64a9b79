"""Telling whether a user could notice where their code runs, or how often."""

from competing_bandits_env.usercode.origins import OUR_PACKAGES
from competing_bandits_env.usercode.reach import Reach

# Any other library may log, draw, or depend on how this process has set it up, as Numba's
# functions do on the globals that they were compiled with.
_COMPUTING_LIBRARIES = {
    *OUR_PACKAGES,
    *("numpy", "scipy", "builtins", "abc", "array", "bisect", "cmath", "collections", "copy"),
    *("copyreg", "dataclasses", "enum", "fractions", "functools", "heapq", "itertools", "math", "numbers"),
    *("operator", "random", "statistics", "types", "typing", "warnings"),
}
# What those libraries and paths offer beyond computing, and the ways to a variable that `Reach` cannot
# follow.
_OUTWARD_NAMES = {
    *("print", "input", "breakpoint", "open", "save", "savez", "savez_compressed", "savetxt", "tofile"),
    *("write_text", "write_bytes", "touch", "mkdir", "unlink", "globals", "eval", "exec", "__import__"),
}


def only_computes(reach: Reach) -> bool:
    """False for code that prints, adds to a log outside itself, or uses a library that might."""
    packages = {name.partition(".")[0].lstrip("_") for name in reach.libraries}
    return packages <= _COMPUTING_LIBRARIES and not (reach.logs or reach.names.mentioned & _OUTWARD_NAMES)
