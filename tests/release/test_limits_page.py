import re

from irc import limits
from tests import paths


def test_the_manual_states_every_limit():
    page = (paths.ROOT / "docs" / "limits.md").read_text()
    stated = {k: int(v.replace(",", "")) for k, v in re.findall(r"\| `(\w+)` \| ([\d,]+) \|", page)}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}
