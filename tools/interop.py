"""Check irc against MindSpore 2.10 itself, in both directions.

    python tools/interop.py --python MINDSPORE_ENV/bin/python [--work FOLDER] [MODEL.mindir...]

1. For each model, which has its inputs in a .npz beside it, `irc grad -o step.mindir` must write a
   file that MindSpore loads and runs with irc's results.
2. Each program of mindspore_cases.txt, exported by MindSpore, must give MindSpore's results in irc
   and in onnxruntime, and a gradient that agrees with finite differences.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import irc
from irc import dtypes
from irc.compiled import runner
from irc.runtime.staging import stage
from irc.support import tree

HERE = Path(__file__).resolve().parent
MODELS = HERE.parent / "tests" / "data" / "mindir"
STEP_MODELS = ("mlp", "lenet", "transformer_block")


def numbered(path: Path, prefix: str) -> list[Any]:
    with np.load(path) as found:
        return [found[f"{prefix}_{k}"] for k in range(len(found)) if f"{prefix}_{k}" in found]


def compare(results: Any, expected: list[Any]) -> None:
    for k, (got, want) in enumerate(zip(tree.leaves(results), expected, strict=True)):
        tolerance = 2e-4 * np.abs(want[np.isfinite(want)] * 1.0).max(initial=1e-2)
        np.testing.assert_allclose(got, want, 1e-3, tolerance, err_msg=f"output {k}", strict=True)


def mindspore(python: str, *words: object) -> str:
    command = [os.path.abspath(python), str(HERE / "mindspore_side.py"), *map(str, words)]
    environment = os.environ | {"GLOG_v": "3"}
    with tempfile.TemporaryDirectory() as scratch:  # MindSpore leaves logs where it runs
        done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=scratch)
    if done.returncode:
        raise RuntimeError(f"MindSpore failed: {done.stderr[-600:]}")
    return done.stdout


def check_step(model: Path, python: str, work: Path) -> None:
    step, results, given = work / "step.mindir", work / "results.npz", work / "inputs.npz"
    command = [sys.executable, "-m", "irc", "grad", str(model), "-o", str(step)]
    subprocess.run(command, check=True, capture_output=True)
    program, recorded = irc.load(step), np.load(model.with_suffix(".npz"))
    inputs = [recorded[n if n in recorded else f"input_{k}"] for k, n in enumerate(program.inputs)]
    named: dict[str, Any] = {f"input_{k}": value for k, value in enumerate(inputs)}
    np.savez(given, **named)
    if complaint := mindspore(python, "run", step, given, results).strip():
        raise RuntimeError(complaint)
    compare(program(*inputs), numbered(results, "output"))


def check_gradient(program: Any, inputs: list[Any]) -> None:
    """A directional derivative, against the better of two steps, since kinks spoil a long one."""
    random = np.random.default_rng(0)
    floats = [k for k, x in enumerate(inputs) if dtypes.is_float(x.dtype)]
    directions = [random.uniform(-1, 1, x.shape).astype(x.dtype) for x in inputs]

    def along(t: Any) -> Any:
        moved = [x + t * directions[k] if k in floats else x for k, x in enumerate(inputs)]
        outputs = [y for y in tree.leaves(program(*moved)) if y.dtype == np.float32]
        return sum(irc.functional.sin(y).sum() for y in outputs) + t

    slope = irc.grad(along)(np.float32(0))
    steps = np.array([3e-3, 1e-3, 1e-4, 2e-5], "float32")
    error = min(abs((along(h) - along(-h)) / (2 * h) - slope) for h in steps)
    if not error <= 0.03 * max(abs(slope), 1):
        raise AssertionError(f"the derivative {slope} is off by {error}")


def check_case(model: Path) -> None:
    program, recorded = irc.load(model), model.with_suffix(".npz")
    inputs, expected = numbered(recorded, "input"), numbered(recorded, "output")
    compare(program(*inputs), expected)
    compare(runner(stage(program))(inputs), expected)
    if model.stem not in ("casts", "rounding"):  # which are not differentiable
        check_gradient(program, inputs)


def count_passes(check: Any, models: list[Path], *args: Any) -> bool:
    passed = 0
    for model in models:
        try:
            check(model, *args)
            passed += 1
        except Exception as error:
            print(f"{model.stem}: {type(error).__name__}: {' '.join(str(error).split())[:700]}")
    print(f"{check.__name__.removeprefix('check_')}s: {passed}/{len(models)}")
    return bool(models) and passed == len(models)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--python", required=True, help="a Python that has MindSpore 2.10")
    parser.add_argument("--work", type=Path, help="keep the exported cases here, and reuse them")
    args = parser.parse_args()
    models = args.models or [MODELS / f"{name}-ms2.10.mindir" for name in STEP_MODELS]
    with tempfile.TemporaryDirectory() as scratch:
        steps_pass = count_passes(check_step, models, args.python, Path(scratch))
        work = (args.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        complaints = "" if any(work.glob("case_*.py")) else mindspore(args.python, "export", work)
        print(complaints, end="")
        cases = [path.with_suffix(".mindir") for path in sorted(work.glob("*.npz"))]
        cases_pass = count_passes(check_case, [path for path in cases if path.exists()])
    return int(bool(complaints) or not (steps_pass and cases_pass))


if __name__ == "__main__":
    sys.exit(main())
