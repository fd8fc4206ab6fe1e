"""The proof that the exported files are current, checked without compiling anything.

The stamp holds one digest over the raw bytes of the compiler, the definitions, the modules that
they import and the exported files. It is recomputed on every use, and it covers the stamp's own
lists, so a stale or damaged stamp can only cause a needless compilation.
"""

import json
import os
import sys
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from irc.support.files import files_under, write_bytes

STAMP = ".irc-stamp"
_PACKAGE = Path(__file__).resolve().parents[2]


def _digest(parts: Iterable[tuple[str, bytes]]) -> str:
    digest = sha256()
    for name, data in parts:
        digest.update(f"{name!a} {len(data)} ".encode())
        digest.update(data)
    return digest.hexdigest()


def _contents(path: str | Path) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return b"+" + file.read()
    except OSError:
        return b"-"


def sources_digest(definitions: Path) -> str:
    """Covers the compiler and the whole folder, since a rule's file may read a table beside it."""
    compiler = [path for path in files_under(_PACKAGE) if path.suffix == ".py"]
    rules = [
        path for path in files_under(definitions) if path.suffix != ".mindir" and path.is_file()
    ]
    return _digest(
        (str(path).removeprefix(str(root)), _contents(path))
        for root, paths in ((_PACKAGE, compiler), (definitions, rules))
        for path in paths
    )


def _key(sources: str, imported: dict[str, bytes], outputs: dict[str, bytes]) -> str:
    search_path = os.pathsep.join(sys.path) if imported else ""  # it decides what is imported
    return _digest([(sources, os.fsencode(search_path)), *imported.items(), *outputs.items()])


def current_files(out: Path, sources: str) -> list[str] | None:
    """The exported files, by their paths inside `out`, if the stamp shows that all are current."""
    try:
        stamp = json.loads((out / STAMP).read_bytes())
        imported = {path: _contents(path) for path in stamp["imported"] if os.path.isfile(path)}
        outputs = {name: _contents(f"{out}{os.sep}{name}") for name in stamp["files"]}
        return list(outputs) if stamp["key"] == _key(sources, imported, outputs) else None
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return None


def write_stamp(
    out: Path, sources: str, imported: dict[Path, bytes], outputs: dict[str, bytes]
) -> None:
    modules = {str(path): b"+" + data for path, data in imported.items()}
    key = _key(sources, modules, {name: b"+" + data for name, data in outputs.items()})
    stamp = {"key": key, "imported": list(modules), "files": list(outputs)}
    write_bytes(out / STAMP, json.dumps(stamp).encode())
