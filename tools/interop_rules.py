"""Check that MindSpore 2.0.0 takes the files of `irc export --target mindspore` for its own.

    python tools/interop_rules.py --python MINDSPORE_2_0_ENV/bin/python [--work FOLDER] [NAME...]

1. irc compiles MindSpore's own sources. On the samples of each operator for which MindSpore ships a
   file, its gradients must be the same with irc's file as with its own.
2. A marker rule that returns 7 * dout must show in the gradient.
3. irc's own rules that export for MindSpore must give the gradients that they give in irc.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from fetch_mindspore_rules import fetch, fetch_sources

import irc
from irc import dtypes
from irc.mindspore.names import class_paths
from irc.ops.base import operator_class
from irc.ops.cases import case, mask, normal, positive
from irc.ops.samples import samples_of
from irc.support import tree

HERE = Path(__file__).resolve().parent
LEAST_AGREEING = 120
CASES_FOR_AN_OPERATOR = 4
OWN_RULES = ("Softsign", "Mul", "Div", "Exp", "Square", "Abs", "RealDiv", "Log")
STRUCTURAL = ("Load", "TupleGetItem")
MARKER = """\
from mindspore.ops import operations as P
from mindspore.ops._grad.grad_base import bprop_getters


@bprop_getters.register(P.Tanh)
def get_bprop_tanh(self):
    return lambda x, out, dout: (7 * dout,)
"""

_ROWS, _POINTS = np.array([2, 0], "int32"), np.array([[0, 1], [2, 0]], "int32")
_ONES = np.ones(1, "int32")
# For the operators whose own samples use what irc allows and MindSpore does not.
PLAIN_SAMPLES = {
    "ApproximateEqual": case(normal(3), normal(3)),
    "Dropout2D": case(normal(2, 2, 1, 2), keep_prob=1.0),
    "Dropout3D": case(normal(2, 2, 1, 2, 1), keep_prob=1.0),
    "NLLLoss": case(normal(2, 3), _ROWS, positive(3)),
    "RNNTLoss": case(normal(1, 2, 2, 3), np.ones((1, 1), "int32"), 2 * _ONES, _ONES),
    "ScatterNd": case(_POINTS, normal(2), (3, 2)),
    "Select": case(mask(3), normal(3), normal(3)),
    **dict.fromkeys(["Assign", "AssignSub"], case(normal(3), normal(3))),
    **dict.fromkeys(
        ["ScatterMax", "ScatterMin", "ScatterUpdate"], case(normal(3, 2), _ROWS, normal(2, 2))
    ),
    **dict.fromkeys(
        ["ScatterNdUpdate", "ScatterNonAliasingAdd", "TensorScatterAdd", "TensorScatterUpdate"],
        case(normal(3, 2), _POINTS, normal(2)),
    ),
    **dict.fromkeys(STRUCTURAL, case(normal(2, 3), normal(2, 3))),
}

Results = dict[str, list[Any]]


def encoded(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        data = value.ravel().tolist()
        return {"data": data, "dtype": value.dtype.name, "shape": list(value.shape)}
    if isinstance(value, np.dtype | type):
        return {"dtype": np.dtype(value).name}
    if isinstance(value, tuple | list):
        return {type(value).__name__: list(map(encoded, value))}
    return value


def samples(name: str) -> list[Any]:
    def is_real(sample: Any) -> bool:
        return not any(map(np.iscomplexobj, tree.leaves(sample.arguments())))

    if name in PLAIN_SAMPLES:
        return [PLAIN_SAMPLES[name]]
    return list(filter(is_real, samples_of(name)))[:CASES_FOR_AN_OPERATOR]


class MindSpore:
    def __init__(self, python: str, work: Path) -> None:
        self.python, self.work = os.path.abspath(python), work

    def gradients(self, label: str, names: list[str], rules: Path | None) -> Results:
        results, cases = self.work / f"{label}-results", self.work / f"{label}.json"
        results.mkdir(exist_ok=True)
        kept = [] if rules else [path.stem for path in results.iterdir()]  # its own do not change
        described = {
            name: {
                "class": "" if name in STRUCTURAL else class_paths()[name],
                "cases": list(map(described_case, samples(name))),
            }
            for name in names
            if name not in kept and (name in class_paths() or name in STRUCTURAL)
        }
        for name in described:
            (results / f"{name}.json").unlink(missing_ok=True)
        cases.write_text(json.dumps(described))
        words = [self.python, HERE / "mindspore_gradients.py", cases, results, rules or ""]
        environment = os.environ | {"GLOG_v": "4", "MS_DEV_GET_PYTHON_BPROP": "1"}
        # MindSpore leaves logs where it runs.
        subprocess.run(
            list(map(str, words)), env=environment, cwd=self.work, check=True, capture_output=True
        )
        files = {name: results / f"{name}.json" for name in names}
        return {name: json.loads(f.read_text()) if f.exists() else [] for name, f in files.items()}

    def export(self, label: str, *options: object) -> Path:
        out = self.work / label
        words = ["export", "--target", "mindspore", "--keep-going", "--out", out, *options]
        subprocess.run([sys.executable, "-m", "irc", *map(str, words)], capture_output=True)
        return out


def described_case(sample: Any) -> dict[str, Any]:
    attributes = {key: encoded(value) for key, value in sample.attributes.items()}
    return {"attributes": attributes, "inputs": list(map(encoded, sample.arguments("float32")))}


def fault(got: list[Any], wanted: list[Any]) -> str | None:
    """Why the gradients differ, on the first case for which there are wanted ones."""
    for k, expected in enumerate(wanted):
        if not isinstance(expected, str):
            result = got[k] if got[k:] else "MindSpore gave no result"
            if isinstance(result, str):
                return result
            pairs = zip(result, expected, strict=True)
            if not all(np.allclose(a, b, 1e-4, 1e-5, equal_nan=True) for a, b in pairs):
                return f"the gradients of sample {k} differ"
            return None
    return "there is nothing to compare with"


def check_regenerated(mindspore: MindSpore, chosen: list[str]) -> bool:
    names = chosen or sorted(p.name.removesuffix("_bprop.mindir") for p in fetch().iterdir())
    options = [word for name in names for word in ("--op", name)]
    rules = mindspore.export("regenerated", "--defs", fetch_sources(), *options)
    usual = mindspore.gradients("usual", names, None)
    runnable = [name for name in names if any(isinstance(r, list) for r in usual[name])]
    written = [name for name in runnable if (rules / f"{name}_bprop.mindir").exists()]
    ours = mindspore.gradients("regenerated", written, rules)
    faults = {name: why for name in written if (why := fault(ours[name], usual[name]))}
    for name, why in faults.items():
        print(f"{name}: {why[:200]}")
    print("irc refuses by name:", *(n for n in runnable if n not in written))
    print("MindSpore runs no sample on a CPU:", *(n for n in names if n not in runnable))
    agreeing = len(written) - len(faults)
    print(f"regenerated rule files: {agreeing}/{len(names)}")
    return not faults and (bool(chosen) or agreeing >= LEAST_AGREEING)


def cotangent(x: Any) -> Any:
    """As `mindspore_gradients.cotangent`."""
    return np.cos(np.arange(x.size)).reshape(x.shape)


def check_marker(mindspore: MindSpore) -> bool:
    (mindspore.work / "marker").mkdir(exist_ok=True)
    (mindspore.work / "marker" / "rule.py").write_text(MARKER)
    rules = mindspore.export("marked", "--defs", mindspore.work / "marker")
    wanted = [[7 * cotangent(s.arguments()[0]).ravel()] for s in samples("Tanh")]
    why = fault(mindspore.gradients("marked", ["Tanh"], rules)["Tanh"], wanted)
    print(f"marker rule: {why or 'used'}")
    return why is None


def in_irc(name: str, sample: Any) -> list[Any] | str:
    inputs = sample.arguments("float32")
    if not all(isinstance(x, np.ndarray) and dtypes.is_float(x.dtype) for x in inputs):
        return "not compared"
    out, pullback = irc.vjp(operator_class(name)(**sample.attributes), *inputs)
    return [gradient.ravel() for gradient in pullback(cotangent(out).astype(out.dtype))]


def check_own_rules(mindspore: MindSpore) -> bool:
    options = [word for name in OWN_RULES for word in ("--op", name)]
    rules = mindspore.export("own", *options)
    found = mindspore.gradients("own", list(OWN_RULES), rules)
    passed = 0
    for name in OWN_RULES:
        why = fault(found[name], [in_irc(name, sample) for sample in samples(name)])
        if why or not (rules / f"{name}_bprop.mindir").exists():
            print(f"{name}: {why or 'it is refused'}")
        else:
            passed += 1
    print(f"irc's own rules: {passed}/{len(OWN_RULES)}")
    return passed == len(OWN_RULES)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="only these operators")
    parser.add_argument("--python", required=True, help="a Python that has MindSpore 2.0.0")
    parser.add_argument("--work", type=Path, help="keep MindSpore's own results here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (args.work or Path(scratch)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        mindspore = MindSpore(args.python, work)
        checks = [check_marker(mindspore), check_own_rules(mindspore)]
        return int(not all([*checks, check_regenerated(mindspore, args.names)]))


if __name__ == "__main__":
    sys.exit(main())
