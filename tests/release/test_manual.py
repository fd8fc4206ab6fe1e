"""The examples in the README and the manual run, in order, in an empty folder.

A `python` block is run; one that starts with a comment naming a .py file is saved under that name
instead. In a `console` block each line that starts with `$ ` is run.
"""

import os
import re
import subprocess
import sys

import pytest

from tests import paths

ROOT = paths.ROOT
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    irc = f'set -e; irc() {{ "{sys.executable}" -m irc "$@"; }}; '

    def run(*words):
        done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{words[-1]}\n{done.stdout}{done.stderr}"

    program = ""
    for language, text in BLOCK.findall(page.read_text()):
        if language == "console":
            run("bash", "-c", irc + "\n".join(re.findall(r"^\$ (.*)", text, re.MULTILINE)))
        elif named := re.match(r"# (\S+\.py)\n", text):
            (tmp_path / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / named[1]).write_text(text)
        else:
            program += text
    (tmp_path / "example.py").write_text(program)
    run(sys.executable, "example.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+\.(?:md|svg|py))[^)]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
