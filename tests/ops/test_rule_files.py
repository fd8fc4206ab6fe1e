"""The exported rules hold their gradients, so that a runtime without irc can execute them."""

import re

from irc.commands.catalog import rule_calls
from irc.support.files import library_folder

MOST_DELEGATING = 25


def test_only_a_few_gradient_operators_leave_their_rule_to_autodiff():
    calls = rule_calls(library_folder("generated"))
    delegating = [name for name in calls if "F.operator_vjp" in calls[name].functions]
    assert [name for name in delegating if not re.search("Grad|Backprop", name)] == []
    assert 0 < len(delegating) <= MOST_DELEGATING
