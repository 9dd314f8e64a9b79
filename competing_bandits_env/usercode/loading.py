"""Loading `file.py:name` or `module:name` from the files as they are now.

Each load runs the user's own modules afresh and keeps them to itself. So an edit always takes effect, and two
files that each import a `params.py` of their own get their own.
"""

import ast
import builtins
import contextlib
import hashlib
import importlib
import importlib.machinery
import importlib.util
import os
import re
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from competing_bandits_env.checks import refusal, suggestion
from competing_bandits_env.usercode.origins import is_installed, is_ours, user_folders

#: A module that was loaded here holds under this name a hash of its source and of what it has imported.
SOURCE_HASH = "__source_hash__"
_lock = threading.RLock()


def split_options(text: str) -> tuple[str, dict[str, Any]]:
    """`"greedy(ties=first)"` as a name and its options."""
    written = re.fullmatch(r"(.*?[\w])\((.*)\)", text.strip(), re.DOTALL)
    if not written:
        return text.strip(), {}
    try:
        call: Any = ast.parse(f"call({written[2]})", mode="eval").body
        if call.args or not all(option.arg for option in call.keywords):
            raise ValueError
        return written[1], {
            option.arg: option.value.id
            if isinstance(option.value, ast.Name)
            else ast.literal_eval(option.value)
            for option in call.keywords
        }
    except (SyntaxError, ValueError, AttributeError):
        raise refusal(
            "A name with options", text, "written like 'greedy(ties=first, prior=(1, 2))'"
        ) from None


def load(kind: str, path: str) -> Any:
    """The object at `file.py:name` or `package.module:name`. `kind` says what it is, for errors."""
    source, _, name = path.rpartition(":")
    failure = f"Cannot load {kind} {path!r}"
    is_file = source.endswith(".py")
    if is_file and not Path(source).is_file():
        raise ValueError(f"{failure}: there is no file {source!r}.")
    imports = _Imports([str(Path(source).resolve().parent)] if is_file else [])
    try:
        with imports.in_force():
            module = imports.run(Path(source).resolve()) if is_file else importlib.import_module(source)
    except (ImportError, SyntaxError) as error:
        raise ValueError(f"{failure}: {error}.") from error
    if not hasattr(module, name):
        raise ValueError(f"{failure}: {source} has no {name!r}.{suggestion(name, vars(module))}")
    return getattr(module, name)


class _Imports:
    """The user's modules for one load. While in force it is also the finder for them."""

    def __init__(self, folders: list[str]) -> None:
        self._folders = folders
        self._modules: dict[str, ModuleType] = {}
        self._imported: dict[Any, ModuleType] = {}
        self.sources = hashlib.sha256()
        self.builtins = vars(builtins) | {"__import__": self._import}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy loads the same modules again."""
        return _Imports, (self._folders,)

    def _import(self, name: str, scope: Any = None, _: Any = None, parts: Any = (), level: int = 0) -> Any:
        """An import statement, which may run inside a function long after the load."""
        key = name, tuple(parts or ()), level and (level, scope["__package__"])
        if key not in self._imported:
            with self.in_force():
                self._imported[key] = __import__(name, scope, None, parts, level)
        return self._imported[key]

    def run(self, file: Path) -> ModuleType:
        name = file.stem if file.stem.isidentifier() and file.stem not in sys.modules else "_users_file"
        spec: Any = importlib.util.spec_from_file_location(name, file, loader=_Loader(name, str(file), self))
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if name in sys.stdlib_module_names or not _is_afresh(spec, _roots(self._folders)):
            return None
        assert spec is not None
        if spec.origin:
            spec.loader = _Loader(name, spec.origin, self)
        return spec

    @contextlib.contextmanager
    def in_force(self) -> Iterator[None]:
        with _lock:
            if self in sys.meta_path:
                yield
                return
            path = sys.path[:]
            sys.path[:0] = self._folders
            importlib.invalidate_caches()
            others = _take_users_modules(self._folders)
            sys.modules.update(self._modules)
            sys.meta_path.insert(0, self)
            try:
                yield
            finally:
                sys.meta_path.remove(self)
                # A file may have added folders of its own. Those that libraries add must stay.
                added = [entry for entry in sys.path if entry not in path]
                self._folders += [e for e in added if e not in self._folders and not is_installed(e)]
                self._modules = _take_users_modules(self._folders)
                sys.modules.update(others)
                sys.path[:] = path + [entry for entry in added if is_installed(entry)]


class _Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, imports: _Imports) -> None:
        super().__init__(name, path)
        self._imports = imports

    def exec_module(self, module: ModuleType) -> None:
        # From the source, because cached bytecode misses an edit that keeps the file's size and second.
        source = self.get_data(self.path)
        code: CodeType = compile(source, self.path, "exec", dont_inherit=True)
        self._imports.sources.update(source.replace(b"\r\n", b"\n"))
        vars(module)["__builtins__"] = self._imports.builtins
        exec(code, vars(module))
        vars(module)[SOURCE_HASH] = self._imports.sources.hexdigest()


def _roots(folders: list[str]) -> set[str]:
    return {os.path.realpath(folder) for folder in folders} | {*map(str, user_folders())}


def _is_afresh(spec: Any, roots: set[str]) -> bool:
    """Whether a module is Python source, or a plain folder, that is imported from one of `roots`."""
    if spec is None or is_ours(spec.name):
        return False
    if spec.origin is None:
        places = list(getattr(spec.submodule_search_locations, "_path", ()))
    else:
        places = [spec.origin.removesuffix(f"{os.sep}__init__.py")] if spec.origin.endswith(".py") else []
    depth = spec.name.count(".")
    return any(not is_installed(p) and str(Path(p).resolve().parents[depth]) in roots for p in places)


def _take_users_modules(folders: list[str]) -> dict[str, ModuleType]:
    roots = _roots(folders)
    specs = {
        name: getattr(module, "__dict__", {}).get("__spec__") for name, module in list(sys.modules.items())
    }
    names = [name for name, spec in specs.items() if name != "__main__" and _is_afresh(spec, roots)]
    return {name: sys.modules.pop(name) for name in names}
