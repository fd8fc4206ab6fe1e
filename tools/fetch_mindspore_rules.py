"""Fetch MindSpore 2.0.0's 147 rule files into a cache outside the tree, and print the folder.

They come from the smallest wheel of that release (71 MB), which is unpacked, never installed.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

RULE_COUNT = 147
WHEEL_SHA256 = "d419860db22c18508119b281d7c476372b3d15283032892f9b1ac4f96369044b"
DOWNLOAD = "--no-deps --only-binary=:all: --python-version 3.9 --platform win_amd64"


def fetch() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "irc"
    folder = cache / "mindspore-2.0.0-rules"
    if len(list(folder.glob("*_bprop.mindir"))) == RULE_COUNT:
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", *DOWNLOAD.split()]
        if subprocess.run([*pip, "--dest", scratch, "mindspore==2.0.0"], stdout=2).returncode:
            sys.exit("error: pip could not download mindspore 2.0.0")
        (wheel,) = Path(scratch).glob("*.whl")
        if hashlib.sha256(wheel.read_bytes()).hexdigest() != WHEEL_SHA256:
            sys.exit(f"error: {wheel.name} does not have the expected SHA-256")
        with zipfile.ZipFile(wheel) as archive:
            for member in map(PurePosixPath, archive.namelist()):
                if member.match("mindspore/ops/bprop_mindir/*_bprop.mindir"):
                    unpacked = Path(scratch) / member.name
                    unpacked.write_bytes(archive.read(str(member)))
                    unpacked.replace(folder / member.name)
    return folder


if __name__ == "__main__":
    print(fetch())
