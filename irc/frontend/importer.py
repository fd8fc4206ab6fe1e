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
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, resolve_name, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

from irc.errors import CompileError, Error
from irc.frontend.source import SOURCE_GLOBAL, Source, located_error
from irc.support.files import files_under, read_bytes
from irc.support.lookups import Imported, Lookup, fingerprint, locate

_PACKAGE = "_irc_definitions"
# A file of rules may be called math.py without hiding the real one.
_NEVER_REDIRECTED = sys.stdlib_module_names | {"irc", "numpy", "scipy"}
_lock = threading.RLock()


class StandIn(Protocol):
    """A package that the folder's files import, and that need not be installed."""

    name: str

    def module(self, name: str) -> ModuleType: ...

    def own_names(self, name: str) -> list[str]:
        """The modules of the folder that take the place of this one, if they exist."""

    def package_of(self, folder_name: str) -> str | None:
        """The package that a folder of this name was copied from."""

    def adapt(self, module: ModuleType) -> None:
        """Called on each module of the folder once it has run."""


def import_folder(
    folder: Path, failures: dict[str, Error] | None = None, stand_in: StandIn | None = None
) -> Imported:
    """Run every file, and return what they looked for outside the folder, found or not.

    The error of a file that fails goes into `failures` under its path, or without it is raised.
    """
    if not folder.is_dir():
        raise Error(f"{folder}: there is no such folder of rules")
    importer = _Importer(folder, stand_in)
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
    return list(importer.outside.values())


class _Importer:
    """A finder and a loader in one, as `importlib` knows them."""

    def __init__(self, folder: Path, stand_in: StandIn | None) -> None:
        self.stand_in = stand_in
        self.folder_name = folder.resolve().name
        self.paths: dict[str, Path | None] = {_PACKAGE: None}
        self.packages = {_PACKAGE}
        for path in files_under(folder):
            if path.suffix == ".py":
                self._add(path, path.relative_to(folder).with_suffix("").parts)
        self.loaded: list[str] = []
        self.sources: dict[str, Source] = {}
        self.outside: dict[str, tuple[Lookup, bytes | None]] = {}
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
        if level > 1 and self.stand_in:
            origin = self.stand_in.package_of(Path(globals["__file__"]).resolve().parent.name)
            if origin:
                name, level = resolve_name("." * level + name, origin), 0
        top, dot, rest = name.partition(".")
        if not level and self.stand_in and top == self.stand_in.name:
            return self._import_stand_in(self.stand_in, name, fromlist)
        is_in_folder = (globals or {}).get("__name__") in self.paths
        if not level and top not in _NEVER_REDIRECTED and is_in_folder:
            candidates = [f"{(globals or {}).get('__package__')}.{top}", f"{_PACKAGE}.{top}"]
            if top == self.folder_name:
                candidates.append(_PACKAGE)
            for candidate in candidates:
                if candidate in self.paths:
                    module = builtins.__import__(candidate + dot + rest, fromlist=fromlist or ["_"])
                    return module if fromlist else sys.modules[candidate]
        if not level and top not in _NEVER_REDIRECTED:
            self._note_loaded(name)
        return builtins.__import__(name, globals, locals, fromlist, level)

    def _import_stand_in(self, stand_in: StandIn, name: str, fromlist: Any) -> ModuleType:
        for own in stand_in.own_names(name) if fromlist else ():
            if f"{_PACKAGE}.{own}" in self.paths:
                return builtins.__import__(f"{_PACKAGE}.{own}", fromlist=fromlist)
        module = stand_in.module(name)
        return module if fromlist else stand_in.module(stand_in.name)

    def _note_loaded(self, name: str) -> None:
        """No finder is asked for a module that was imported earlier."""
        if name in sys.modules and name not in self.outside:
            parent = sys.modules.get(name.rpartition(".")[0])
            self._look_up(name, getattr(parent, "__path__", None))

    def _look_up(self, name: str, folders: Sequence[str] | None) -> ModuleSpec | None:
        lookup = name, None if folders is None else list(folders), list(sys.path)
        spec = locate(lookup, passed_over=self)
        self.outside[name] = lookup, fingerprint(spec)
        return spec

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in self.paths:
            origin = str(self.paths[name]) if self.paths[name] else None
            loader: Any = self
            package = name in self.packages
            return ModuleSpec(name, loader, origin=origin, is_package=package)
        if name.partition(".")[0] in _NEVER_REDIRECTED | {_PACKAGE}:
            return None
        spec = self._look_up(name, path)
        file = Path(spec.origin if spec and spec.origin else "").absolute()
        if spec is None or file.suffix != ".py" or not file.is_file():
            return None
        if "site-packages" in file.parts or file.is_relative_to(sysconfig.get_path("purelib")):
            return None  # an installed library may not bear being run twice
        folders = spec.submodule_search_locations
        own_loader: Any = self
        return spec_from_file_location(
            name, file, loader=own_loader, submodule_search_locations=folders and list(folders)
        )

    def create_module(self, spec: ModuleSpec) -> None:
        self.loaded.append(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        path = module.__spec__.origin if module.__spec__ else None
        if path is None:
            return
        source = self.sources[path] = _read(path)
        vars(module).update(__file__=path, __builtins__=self.builtins, **{SOURCE_GLOBAL: source})
        exec(compile(source.tree, path, "exec", dont_inherit=True), vars(module))
        if self.stand_in:
            self.stand_in.adapt(module)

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
