"""Where Python finds a module and what it holds, so that a later run can ask again."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

# A module's name; the folders of its package, or None for a top-level one; and `sys.path`.
Lookup = tuple[str, Sequence[str] | None, Sequence[str]]
Imported = list[tuple[Lookup, bytes | None]]  # each with its fingerprint


def locate(lookup: Lookup, passed_over: object = None) -> ModuleSpec | None:
    """Ask every finder in turn, as `import` does, without importing anything."""
    name, folders, search_path = lookup
    for finder in sys.meta_path:
        if finder is PathFinder:
            # The last name alone, or a namespace package would look for its parent in sys.modules.
            spec = PathFinder.find_spec(name.rpartition(".")[2], folders or list(search_path))
        else:
            spec = None if finder is passed_over else finder.find_spec(name, folders)
        if spec is not None:
            return spec
    return None


def fingerprint(spec: ModuleSpec | None) -> bytes | None:
    """Bytes that change when the module does. None, where no file holds it."""
    if spec is None:
        return b"absent"
    if spec.origin is None and spec.submodule_search_locations is not None:
        return os.fsencode(os.pathsep.join(spec.submodule_search_locations))
    path = getattr(spec.loader, "archive", spec.origin)  # a zip file stands for all its modules
    try:
        with open(path or "", "rb") as file:
            return os.fsencode(f"{spec.origin}\0") + file.read()
    except OSError:
        return None
