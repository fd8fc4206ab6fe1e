from irc.ops.base import operators
from irc.support.files import library_folder
from irc.support.rule_files import ruled_operators
from tests.paths import DATA


def test_every_operator_with_a_rule_in_mindspore_has_one_here():
    names = set((DATA / "mindspore-2.0.0-rules.txt").read_text().split())
    assert len(names) == 568
    assert names - set(ruled_operators(library_folder("generated"))) == set()
    assert names - set(operators()) == set()
