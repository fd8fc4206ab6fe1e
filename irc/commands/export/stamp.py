"""The proof that the exported files are current, checked without compiling anything.

The stamp holds one digest over the options and the raw bytes of the compiler, the definitions, the
modules that they import or fail to import, and the exported files. It is recomputed on every use,
and it covers the stamp's own lists, so a stale or damaged stamp can only cause a needless
compilation. It cannot see what module-level code reads by other means, so `--check` never uses it.
"""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from pathlib import Path

from irc.support.files import files_under, write_bytes
from irc.support.lookups import Imported, fingerprint, locate

STAMP = ".irc-stamp"
_DAMAGE = OSError, ValueError, TypeError, LookupError, AttributeError, ImportError, RecursionError
_PACKAGE = str(Path(__file__).resolve().parents[2])
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_CHUNK = 2**16


def _digest(parts: Iterable[tuple[str, bytes]]) -> str:
    names, contents = zip(*parts, strict=True)
    header = json.dumps([names, list(map(len, contents))]).encode()
    return blake2b(b"".join([header, *contents])).hexdigest()


def _contents(path: str | Path) -> bytes:
    """The bytes after a "+", or "-" for a file that cannot be read.

    There are thousands of small files, and Python's `open` makes twice the system calls for each.
    """
    try:
        descriptor = os.open(path, _READING)
        try:
            data = b"+" + os.read(descriptor, _CHUNK)
            while len(data) > _CHUNK and (more := os.read(descriptor, len(data))):
                data += more
            return data
        finally:
            os.close(descriptor)
    except OSError:
        return b"-"


def holds(out: Path, name: str, data: bytes) -> bool:
    """Whether a file in the folder has exactly these bytes."""
    return _contents(f"{out}{os.sep}{name}") == b"+" + data


def _compiler_files(folder: str) -> Iterator[str]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".json")):
            yield entry.path
        elif entry.name not in ("__pycache__", "generated") and entry.is_dir():
            yield from _compiler_files(entry.path)


def sources_digest(definitions: Path, options: str) -> str:
    """Covers the compiler and the whole folder, since a rule's file may read a table beside it."""
    rules = [str(p) for p in files_under(definitions) if p.suffix != ".mindir" and p.is_file()]
    return options + _digest(
        (path.removeprefix(root), _contents(path))
        for root, paths in ((_PACKAGE, _compiler_files(_PACKAGE)), (str(definitions), rules))
        for path in paths
    )


def _key(sources: str, imported: Imported, files: dict[str, bytes]) -> str:
    search_path = os.pathsep.join(sys.path) if imported else ""  # it decides what is imported
    modules = [(json.dumps(lookup), data or b"") for lookup, data in imported]
    return _digest([(sources, os.fsencode(search_path)), *modules, *files.items()])


def current_files(out: Path, sources: str) -> list[str] | None:
    """The exported files, by their paths inside `out`, if the stamp shows that all are current."""
    try:
        stamp = json.loads((out / STAMP).read_bytes())
        imported = [(lookup, fingerprint(locate(lookup))) for lookup in stamp["imported"]]
        copied = {path: _contents(path) for path in stamp["copied"] if os.path.isfile(path)}
        folder = f"{out}{os.sep}"
        outputs = {name: _contents(folder + name) for name in stamp["files"]}
        return list(outputs) if stamp["key"] == _key(sources, imported, copied | outputs) else None
    except _DAMAGE:
        return None


def write_stamp(
    out: Path,
    sources: str,
    imported: Imported,
    copied: dict[Path, bytes],
    outputs: dict[str, bytes],
) -> None:
    """Write nothing if a module came from no file, since then a change to it would not show."""
    if all(data is not None for _, data in imported):
        files = {str(name): b"+" + data for name, data in [*copied.items(), *outputs.items()]}
        stamp = {
            "key": _key(sources, imported, files),
            "imported": [lookup for lookup, _ in imported],
            "copied": list(map(str, copied)),
            "files": list(outputs),
        }
        write_bytes(out / STAMP, json.dumps(stamp).encode())
