import re
from pathlib import Path

from irc import limits


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    stated = {k: int(v.replace(",", "")) for k, v in re.findall(r"\| `(\w+)` \| ([\d,]+) \|", page)}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}
