import subprocess
import sys

import pytest

from tests import paths

TOOL = paths.ROOT / "tools" / "check_install.py"


@pytest.mark.slow
@pytest.mark.parametrize("words", [["wheel"], ["sdist", "--lowest"], ["git"]], ids=" ".join)
def test_an_install_runs_the_main_job_outside_the_checkout(words):
    done = subprocess.run([sys.executable, TOOL, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
