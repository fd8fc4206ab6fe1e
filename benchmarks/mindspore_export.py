"""Time `irc export --target mindspore` beside MindSpore 2.0.0's own exporter, on the same rules.

python -m benchmarks.mindspore_export MINDSPORE_2_0_ENV/bin/python
"""

import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.measure import IRC, print_table, process
from tools.fetch_mindspore_rules import fetch, fetch_sources

THEIRS = """
import os, sys
import mindspore.ops._grad
from mindspore._c_expression import _export_bprop_mindir
os.environ["MS_DEV_EXPORT_BPROP_MINDIR"] = "1"
for name in sys.argv[1:]:
    _export_bprop_mindir(name, True)
"""


def rows(python, folder):
    names = sorted(path.name.removesuffix("_bprop.mindir") for path in fetch().iterdir())
    names.remove("Sort")  # irc refuses it by name
    options = [word for name in names for word in ("--op", name)]
    export = [*IRC, "export", "--target", "mindspore", "--force", "--keep-going"]
    ours = process([*export, "--defs", fetch_sources(), "--out", folder / "out", *options])
    (installed,) = Path(python).parents[1].glob("lib/*/site-packages/mindspore/ops/bprop_mindir")
    shipped = {path: path.read_bytes() for path in installed.glob("*.mindir")}
    try:
        theirs = process([python, "-c", THEIRS, *names])
    finally:  # its exporter rewrites the installation's files
        for path, data in shipped.items():
            path.chmod(0o644)
            path.write_bytes(data)
    for label, cost in (("irc", ours), ("MindSpore 2.0.0", theirs)):
        yield label, cost.seconds, cost.seconds / theirs.seconds, f"{cost.mebibytes:.0f}"


def main(python):
    python = os.path.abspath(python)
    with tempfile.TemporaryDirectory() as name, chdir(name):  # MindSpore leaves logs where it runs
        header = ["Exporter", "Seconds", "Ratio", "Peak MiB"]
        print_table("Exporting 146 of MindSpore's rule files", header, rows(python, Path(name)))


if __name__ == "__main__":
    main(sys.argv[1])
