"""The two fields by which MindSpore 2.0.0 ties a rule file to the Python source that it has.

It reads the rule's text from the file that `bprop_filepath` names, and takes the rule file only if
`bprop_hash` is the hash of that text. The graph itself is not hashed.
"""

import functools
import hashlib
import json
import re
from importlib.resources import files
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import NamedTuple

from irc.errors import UnsupportedError
from irc.frontend.registry import Registration
from irc.support.files import read_bytes


class SourceFields(NamedTuple):
    filepath: str  # what follows `ops/_grad` in the file's path
    hash: str


def fields_for(rule: Registration) -> SourceFields:
    """Those of the rule's own source if it lies inside MindSpore, else of the released one."""
    folder = Path(rule.file).resolve().parent
    is_inside = rule.is_foreign and folder.parent.parts[-2:] == ("mindspore", "ops")
    found = fields_in_source(rule) if is_inside else _released().get(rule.operator)
    if found is None:
        raise UnsupportedError(
            f"MindSpore 2.0.0 has no Python rule for {rule.operator}, so it reads no file for it"
        )
    return found


def fields_in_source(rule: Registration) -> SourceFields | None:
    path = Path(rule.file).resolve()
    lines = read_bytes(path).splitlines()
    name = re.escape(rule.operator.encode())
    # MindSpore takes the first name that ends so, even that of another operator.
    registration = re.compile(rb'@bprop(_getter)?s\.register\(.*%b"?\)' % name)
    registered = dropwhile(lambda line: not registration.fullmatch(line), lines)
    function = list(dropwhile(lambda line: not line.startswith(b"def"), registered))
    body = list(takewhile(lambda line: not line or line.startswith(b"    "), function[1:]))
    if not body:
        return None
    digest = hashlib.sha256(b"".join(line + b"/n" for line in body))  # "/n" is MindSpore's
    return SourceFields(f"{path.parent.name.removeprefix('_grad')}/{path.name}", digest.hexdigest())


@functools.cache
def _released() -> dict[str, SourceFields]:
    listed = json.loads((files("irc.mindspore") / "source_hashes.json").read_bytes())
    return {
        name: SourceFields(filepath, digest)
        for filepath, digests in listed.items()
        for name, digest in digests.items()
    }
