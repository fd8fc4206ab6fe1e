"""An exported folder and its vectors, frozen. Never regenerate them: runtimes read such files."""

from minimal_runtime import vectors

from irc.commands.requirements import Requirements
from irc.ir.text import parse, to_text
from irc.mindir.reader import read
from irc.mindir.writer import to_bytes
from tests.paths import DATA

FROZEN = DATA / "definitions-v1"


def test_frozen_definitions_still_run_on_the_core():
    assert Requirements(FROZEN / "exported").of_all_rules()["kernels"] == []
    assert vectors.main(FROZEN / "exported", FROZEN / "vectors") == 0


def test_frozen_definitions_keep_their_bytes_through_the_text_form():
    paths = sorted((FROZEN / "exported" / "operators").rglob("*.mindir"))
    assert len(paths) > 20
    for path in paths:
        assert to_bytes(parse(to_text(read(path)))) == path.read_bytes(), path.name
