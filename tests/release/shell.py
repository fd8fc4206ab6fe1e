"""The `irc` command, in this process or in one of its own, and small files to give it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from click.testing import CliRunner

from irc.cli import cli
from irc.support.files import library_folder
from tests import paths
from tests.onnx.importer.graphs import normal, parse

ROOT = paths.ROOT
DATA = ROOT / "tests" / "data"
X, W = normal(2, 64), normal(64, 64)
LINEAR = "(float[n, 64] x) => (float[n, 64] y) { y = MatMul(x, weight) }"
CAPPED = "r.setrlimit(r.RLIMIT_AS, (2**30,) * 2); r.setrlimit(r.RLIMIT_CPU, (60, 60))"


def rule(name):
    return library_folder("generated") / f"{name}_bprop.mindir"


def write_linear(path="m.onnx", weight=W, external=False):
    model = parse(LINEAR, weights={"weight": weight})
    onnx.save(model, path, save_as_external_data=external, location=f"{Path(path).name}.data")
    np.savez("in.npz", x=X)
    np.savez("w.npz", weight=2 * W)


def irc_says(*words, status=2):
    result = CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def started(*words, first="pass", then="from irc.cli import main; main()", **options):
    """A process that runs `first`, with `resource` as `r`, and then the command."""
    code = f"import os, signal, resource as r; {first}\n{then}"
    settings = {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, words)],
        env=os.environ | settings | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options,
    )


def finished(*words, **options):
    """The exit status and the standard error."""
    with started(*words, **options) as process:
        errors = process.communicate()[1]
    return process.returncode, errors


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}
