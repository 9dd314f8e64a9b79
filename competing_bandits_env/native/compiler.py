"""How functions are compiled and cached."""

import contextlib
import functools
import gc
import hashlib
import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numba
import numpy as np
from numba.core import caching, event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import infer_global

Function = TypeVar("Function", bound=Callable[..., Any])

if numba.config.DISABLE_JIT:
    raise ImportError(
        "competing-bandits-env cannot run with NUMBA_DISABLE_JIT=1, because its market exists only as "
        "compiled code. Unset it. To debug a compiled policy, pass its function without the decorator."
    )

logger = logging.getLogger("competing_bandits_env")

# The rules never allocate, so they need no reference counting; nor checks for division by zero.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_CALLEES = ("native", "market", "policy")  # the folders whose functions other compiled code calls
_dispatchers: list[Any] = []  # their Numba types hold them only weakly


def _for_compiled_callers(function: Function, forceinline: bool) -> Function:
    """Like `register_jitable`, which would compile the function again for each kind of caller."""
    dispatcher = numba.njit(forceinline=forceinline, no_cpython_wrapper=True, **_OPTIONS)(function)
    infer_global(function, numba.typeof(dispatcher))
    _dispatchers.append(dispatcher)
    return function


def inline(function: Function) -> Function:
    """Make a function callable from compiled code, which absorbs it. It must not allocate."""
    return _for_compiled_callers(function, forceinline=True)


def outline(function: Function) -> Function:
    """Like `inline`, for large or rarely run functions, which stay out of a hot loop."""
    return _for_compiled_callers(function, forceinline=False)


def inline_view(function: Function) -> Function:
    """Like `inline`, for a function that returns part of an array, which Numba would take for a new one."""
    return numba.njit(inline="always")(function)


#: An index of this type needs no check for a negative value, which is worth sparing in the hottest code.
unsigned: Any = np.uint64


@functools.cache
def _file_digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


@functools.cache
def _source_digest(module: str) -> str:
    """A hash of all that goes into a module's compiled code: the rules, and its own file or package."""
    own, package = Path(getattr(sys.modules[module], "__file__", __file__)), module.partition(".")[0]
    sources = {own, *(file for part in _CALLEES for file in (Path(__file__).parents[1] / part).glob("*.py"))}
    if package != __name__.partition(".")[0]:
        for folder in getattr(sys.modules[package], "__path__", ()):
            sources |= set(Path(folder).rglob("*.py"))
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for source in sorted(sources):
        digest.update(_file_digest(source))
    return digest.hexdigest()[:16]


class _SourceKeyedFiles(caching.CompileResultCacheImpl):
    """Numba watches only the file that defines a function, so it would run stale copies of callees."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._digest = _source_digest(function.__module__)
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.{self._digest}"


class _Cache(caching.FunctionCache):
    _impl_class = _SourceKeyedFiles

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file may raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, data: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk, or a damaged index, costs only the cache
            super().save_overload(signature, data)


class Kernel:
    """A compiled entry point with one signature, cached on disk and loaded at first use.

    A wrapper is `cached_as` the function within. Its own closure would give a new key in each process.
    """

    def __init__(self, function: Any, signature: Any, cached_as: Any = None, **options: Any) -> None:
        self.__doc__, self._signature, self._cached_as = function.__doc__, signature, cached_as or function
        self._dispatcher = numba.njit(nogil=True, **_OPTIONS | options)(function)
        _source_digest(self._cached_as.__module__)  # now, in case the files are upgraded under this process

    @functools.cached_property
    def call(self) -> Callable[..., Any]:
        """The function, for Python callers. Arguments must have the signature's types."""
        return self._load().entry_point

    @functools.cached_property
    def address(self) -> int:
        """The function's address, for compiled callers."""
        return _address(self._load())

    def _load(self) -> Any:
        dispatcher = self._dispatcher
        with global_compiler_lock:
            if not dispatcher.signatures:
                with contextlib.suppress(RuntimeError):  # no writable folder: compile in every process
                    dispatcher._cache = _Cache(self._cached_as)
                with _watched():
                    dispatcher.compile(self._signature)
        return dispatcher.overloads[dispatcher.signatures[0]]


class _Watcher(event.Listener):
    """Says once that compilation has begun, and raises a pending Ctrl-C between the compiler's passes."""

    announced: ClassVar[bool] = False

    def __init__(self, announce: bool) -> None:
        self._announce, self.interrupted = announce, False

    def on_start(self, _: Any) -> None:
        if self._announce and not _Watcher.announced:
            _Watcher.announced = True
            logger.info("Compiling for this machine. Later runs reuse it.")
        self.on_end(None)

    def on_end(self, _: Any) -> None:
        if self.interrupted:
            raise KeyboardInterrupt


@contextlib.contextmanager
def _watched(announce: bool = True) -> Iterator[None]:
    """Python would drop a Ctrl-C that lands in one of LLVM's callbacks, so hold it for the watcher."""
    watcher = _Watcher(announce)
    with event.install_listener("numba:run_pass", watcher), contextlib.ExitStack() as stack:
        if gc.isenabled():  # the compiler makes millions of objects, and each sweep would visit them all
            gc.disable()
            stack.callback(gc.enable)
        in_main_thread = threading.current_thread() is threading.main_thread()
        if in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            stack.callback(signal.signal, signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGINT, lambda *_: setattr(watcher, "interrupted", True))
        yield
    watcher.on_end(None)


def kernel(
    *arguments: Any, returns: Any = numba.int64, **options: Any
) -> Callable[[Callable[..., Any]], Kernel]:
    """Decorate a function of the given Numba types."""
    return lambda function: Kernel(function, returns(*arguments), **options)


def _address(compiled: Any) -> int:
    """Where a Numba compile result's machine code starts."""
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


class CompileError(Exception):
    """Numba could not compile a function."""


def compile_now(dispatcher: Any, signature: Any) -> tuple[int, Any]:
    """Compile a `numba.njit` function. Return its address and the type of its result."""
    try:
        with _watched(announce=False):
            dispatcher.compile(signature)
    except Exception as error:  # Numba reports some faults in a function through its own internal errors
        raise CompileError(str(error)) from None
    compiled = dispatcher.overloads[tuple(getattr(signature, "args", signature))]
    return _address(compiled), compiled.signature.return_type


def options_of(function: Any) -> tuple[dict[str, Any], list[Any]]:
    """The options of a `numba.njit` function that bear on its results, and its declared signatures."""
    if not hasattr(function, "py_func"):
        return {}, []
    options = {
        name: function.targetoptions[name]
        for name in ("fastmath", "error_model")
        if name in function.targetoptions
    }
    return options | {
        "locals": dict(function.locals)
    }, [] if function._can_compile else function.nopython_signatures


def escapes_checks(value: Any) -> bool:
    """Whether this is compiled code that takes arrays and cannot be compiled again with bounds checks."""
    return type(value).__name__ in ("JitClassType", "GUFunc", "CFunc")
