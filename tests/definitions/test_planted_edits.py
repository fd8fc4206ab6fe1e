"""No change to a gradient's mathematics leaves the exported files as they were."""

import ast
import inspect
import shutil
import subprocess
import sys
from pathlib import Path

from irc import core
from irc.nn import activations, random
from irc.ops import layout
from irc.ops.base import operator_class
from tests.paths import GENERATED, ROOT

# Each edited function, an operator whose rule reaches it, and the file that must show the edit.
EDITS = [
    (activations.tanh_gelu, "GeLU", "functions/irc.nn.activations.tanh_gelu"),
    (operator_class("LayerNormGrad").function, "LayerNormGrad", "LayerNormGrad"),
    (layout.channels_first, "Conv2D", "functions/irc.ops.layout.channels_first"),
    (core.unbroadcast, "Mul", "functions/F.unbroadcast"),
    (random.uniform, "Dropout", "functions/irc.nn.random.uniform"),  # it does not compile
]


def plant(root, function, factor):
    """Make the function scale its first argument."""
    code = inspect.unwrap(function).__code__
    path = root / Path(code.co_filename).relative_to(ROOT)
    lines = path.read_text().splitlines(keepends=True)
    (node,) = (n for n in ast.parse("".join(lines)).body if getattr(n, "name", "") == code.co_name)
    first = node.args.args[0].arg
    lines.insert(node.body[0].lineno - 1, f"    {first} = {first} * {factor}\n")
    path.write_text("".join(lines))


def test_check_names_and_shows_each_edit_and_nothing_else(tmp_path):
    for folder in ("irc", "bprop_defs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    factors = [f"1.{k}625" for k in range(len(EDITS))]
    for (function, _, _), factor in zip(EDITS, factors, strict=True):
        plant(tmp_path, function, factor)
    command = [sys.executable, "-m", "irc", "export", "--check", "--out", str(GENERATED)]
    command += [f"--op={name}" for _, name, _ in EDITS]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    reports = dict(part.split("\n", 1) for part in done.stdout.split("stale: ")[1:])
    paths = [str(GENERATED / "operators" / f"{stem}.mindir") for _, _, stem in EDITS]
    assert sorted(reports) == sorted(paths)
    for path, factor in zip(paths, factors, strict=True):
        assert f"* {factor}" in reports[path]
