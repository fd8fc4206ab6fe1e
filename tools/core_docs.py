"""Write docs/core-functions.md from the core's table; with --check, say whether it is current."""

import sys
import textwrap
from pathlib import Path

from irc.definitions.core_table import CORE, SECTIONS
from irc.support.files import write_bytes

PAGE = Path(__file__).resolve().parent.parent / "docs" / "core-functions.md"
HEADER = Path(__file__).with_name("core_docs_header.md")


def _cell(text: str) -> str:
    return text.replace("|", "\\|")


def page() -> str:
    lines = [HEADER.read_text("utf-8").format(count=len(CORE))]
    for title, introduction, functions in SECTIONS:
        wrapped = textwrap.fill(introduction, 100, break_on_hyphens=False)
        lines += [f"## {title}\n", wrapped + "\n", "| Function | Result |", "|---|---|"]
        lines += [f"| `{call}` | {_cell(meaning)} |" for call, meaning in functions.items()]
        lines.append("")
    return "\n".join(lines)


def main() -> int:
    text = page().encode()
    if "--check" not in sys.argv:
        write_bytes(PAGE, text)
    elif not PAGE.exists() or PAGE.read_bytes() != text:
        print("docs/core-functions.md is out of date; run `make docs`", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
