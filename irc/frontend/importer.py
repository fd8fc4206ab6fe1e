"""Runs the Python files of a folder, leaving no trace in the folder or in this process.

The files become modules of a private package, read afresh from their bytes. Their `import` is
redirected, so that `from helpers import f` and `from .helpers import f` find the same module.
"""

import builtins
import sys
import sysconfig
import threading
import traceback
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from irc.errors import CompileError, Error
from irc.frontend.source import SOURCE_GLOBAL, Source, located_error
from irc.support.files import files_under, read_bytes

_PACKAGE = "_irc_definitions"
# A file of rules may be called math.py without hiding the real one.
_NEVER_REDIRECTED = sys.stdlib_module_names | {"irc", "numpy", "scipy"}
_lock = threading.RLock()


def import_folder(folder: Path, failures: dict[str, Error] | None = None) -> dict[Path, bytes]:
    """Run every file, and return the other modules that they imported, with their bytes.

    The error of a file that fails goes into `failures` under its path, or without it is raised.
    """
    if not folder.is_dir():
        raise Error(f"{folder}: there is no such folder of rules")
    importer = _Importer(folder)
    with _lock:
        sys.meta_path.insert(0, importer)
        try:
            for name, path in importer.paths.items():
                try:
                    import_module(name)
                except (Exception, SystemExit) as error:
                    if failures is None:
                        raise importer.explain(error) from error
                    failures[str(path)] = importer.explain(error)
        finally:
            sys.meta_path.remove(importer)
            for name in importer.loaded:
                sys.modules.pop(name, None)
    return importer.outside


class _Importer:
    """A finder and a loader in one, as `importlib` knows them."""

    def __init__(self, folder: Path) -> None:
        self.folder_name = folder.resolve().name
        self.paths: dict[str, Path | None] = {_PACKAGE: None}
        self.packages = {_PACKAGE}
        for path in files_under(folder):
            if path.suffix == ".py":
                self._add(path, path.relative_to(folder).with_suffix("").parts)
        self.loaded: list[str] = []
        self.sources: dict[str, Source] = {}
        self.outside: dict[Path, bytes] = {}
        self.builtins = vars(builtins) | {"__import__": self._import}

    def _add(self, path: Path, parts: tuple[str, ...]) -> None:
        name = _PACKAGE
        for part in parts:
            self.packages.add(name)
            self.paths.setdefault(name, None)
            if part != "__init__":
                name += "." + part.replace(".", "/")
        if self.paths.get(name):
            raise CompileError(f"{path} and {self.paths[name]} are the same module; rename one")
        self.paths[name] = path

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top, dot, rest = name.partition(".")
        if not level and top not in _NEVER_REDIRECTED:
            candidates = [f"{(globals or {}).get('__package__')}.{top}", f"{_PACKAGE}.{top}"]
            if top == self.folder_name:
                candidates.append(_PACKAGE)
            for candidate in candidates:
                if candidate in self.paths:
                    module = builtins.__import__(candidate + dot + rest, fromlist=fromlist or ["_"])
                    return module if fromlist else sys.modules[candidate]
        return builtins.__import__(name, globals, locals, fromlist, level)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in self.paths:
            origin = str(self.paths[name]) if self.paths[name] else None
            loader: Any = self
            package = name in self.packages
            return ModuleSpec(name, loader, origin=origin, is_package=package)
        if name.partition(".")[0] in _NEVER_REDIRECTED:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or not spec.origin or not spec.origin.endswith(".py"):
            return None
        file = Path(spec.origin).absolute()
        if not file.is_file():
            return None
        self.outside[file] = read_bytes(file)
        if "site-packages" in file.parts or file.is_relative_to(sysconfig.get_path("purelib")):
            return None  # an installed library may not bear being run twice
        spec.loader = self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        self.loaded.append(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        path = module.__spec__.origin if module.__spec__ else None
        if path is None:
            return
        source = self.sources[path] = _read(path)
        vars(module).update({"__file__": path, SOURCE_GLOBAL: source})
        if module.__name__ in self.paths:
            vars(module)["__builtins__"] = self.builtins
        exec(compile(source.tree, path, "exec", dont_inherit=True), vars(module))

    def explain(self, error: BaseException) -> Error:
        """The error as one message, at the last line of the user's that it passed through."""
        if isinstance(error, CompileError):
            return CompileError(str(error))
        message = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
        message = message.replace(_PACKAGE, self.folder_name)
        places = [(f.f_code.co_filename, n) for f, n in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, SyntaxError) and error.filename:
            places.append((error.filename, error.lineno or 1))
        for path, line in reversed(places):
            if path in self.sources:
                return located_error(path, self.sources[path].text, line, message)
        return CompileError(message)


def _read(path: str) -> Source:
    text = ""
    try:
        text = decode_source(read_bytes(path))
        return Source(path, text)
    except SyntaxError as error:
        raise located_error(
            path, text, error.lineno or 1, f"not valid Python: {error.msg}"
        ) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise CompileError(f"{path}: not valid Python: {error}; save it as UTF-8 text") from None
