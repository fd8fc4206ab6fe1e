"""Install irc in a new environment, and run the main job there, outside the checkout.

python tools/check_install.py wheel|sdist|git [--python PATH] [--lowest] [--extras]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = """
import importlib.resources, irc, numpy as np
assert "site-packages" in irc.__file__ and (importlib.resources.files("irc") / "py.typed").is_file()
assert np.allclose(np.load("out.npz")["output_0"], [0.25, 1])
x = np.ones((1, 1, 4, 4), "float32")
step = irc.grad(lambda x: irc.ops.AvgPool(2, 2)(irc.ops.Erf()(x)).sum())
assert np.allclose(irc.compile(step)(x), 0.5 / np.pi**0.5 / np.e)
irc.save(step, "step.onnx", x)
assert np.allclose(irc.load("step.onnx")(x), step(x))
"""
MODEL = ROOT / "tests" / "data" / "onnx" / "mlp-dynamo.onnx"
DATA = """
import sys, irc, numpy as np
recorded = np.load(sys.argv[1])
twice = {name: np.concatenate([recorded[name]] * 2) for name in irc.load("model.onnx").inputs}
np.savez("data.npz", **twice)
"""


def run(*words: object, cwd: Path) -> None:
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    subprocess.run(list(map(str, words)), cwd=cwd, env=environment, check=True)


def requirement(source: str, scratch: Path) -> str:
    if source == "git":
        return f"git+file://localhost{ROOT.as_posix()}"  # an older pip wants a host
    run(sys.executable, "-m", "build", f"--{source}", "--outdir", scratch / "dist", cwd=ROOT)
    return next((scratch / "dist").iterdir()).as_uri()


def lowest_versions() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return [dependency.replace(">=", "==") for dependency in project["dependencies"]]


def check(source: str, python: str, pins: list[str], extras: bool, scratch: Path) -> None:
    run(python, "-m", "venv", "env", cwd=scratch)
    programs = scratch / "env" / "bin"
    wanted = f"irc-compiler{'[mpi,plot]' if extras else ''} @ {requirement(source, scratch)}"
    run(programs / "pip", "install", "-q", wanted, *pins, cwd=scratch)
    run(programs / "irc", "export", "--out", "graphs", cwd=scratch)
    ours, theirs = (
        {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.mindir")}
        for folder in (ROOT / "generated", scratch / "graphs")
    )
    if ours != theirs:
        sys.exit("the installed exporter's files differ from generated/")
    (scratch / "in.json").write_text(json.dumps({"x": [-1.0, 0.0], "dout": [1.0, 1.0]}))
    words = "run graphs/Softsign_bprop.mindir --inputs in.json --output out.npz".split()
    run(programs / "irc", *words, cwd=scratch)
    run(programs / "python", "-c", PROGRAM, cwd=scratch)
    shutil.copy(MODEL, scratch / "model.onnx")
    run(programs / "python", "-c", DATA, MODEL.with_suffix(".npz"), cwd=scratch)
    train = [programs / "irc", "train", "model.onnx", "--data", "data.npz", "-o", "tuned.onnx"]
    if extras:
        train = [programs / "mpiexec", "-n", 2, *train, "--plot", "loss.png"]
    run(*train, cwd=scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=["wheel", "sdist", "git"])
    parser.add_argument("--python", default=sys.executable, help="the interpreter to install for")
    parser.add_argument("--lowest", action="store_true", help="with the lowest declared versions")
    parser.add_argument("--extras", action="store_true", help="with the optional extras")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        pins = lowest_versions() if options.lowest else []
        check(options.source, options.python, pins, options.extras, Path(scratch))
    print(f"the {options.source} install works")


if __name__ == "__main__":
    main()
