"""Run ONNX's own node tests through `irc.load` and the interpreter.

    python tools/onnx_conformance.py [--traced] [--verbose] [PATTERN]

Each case passes, or is refused with an `irc.Error`. A wrong answer or another exception fails the
run. With --traced, the model is lowered to ONNX again and run by onnxruntime.
"""

import argparse
import re
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

import irc
from irc import dtypes

_SEEDED = re.compile(r"test_(bernoulli|training_dropout(?!_zero_ratio))")
_BELOW_ROUNDING = "test_sce_small_loss_"


def _plain(value: Any) -> Any:
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def _compare(got: Any, want: Any, case: Any) -> None:
    if isinstance(want, list | tuple):
        assert len(got) == len(want), f"{len(got)} results, expected {len(want)}"
        for pair in zip(got, want, strict=True):
            _compare(*pair, case)
    elif want is None:
        assert got is None, "expected an empty optional"
    else:
        want = np.asarray(_plain(want))
        assert (got.dtype, got.shape) == (want.dtype, want.shape), f"{got.dtype}{got.shape}"
        exact, eps = not dtypes.is_float(want.dtype), 0.0
        if not exact:
            eps = float(dtypes.finfo(want.dtype).eps)
        got, want = (x.astype(dtypes.carrier(x.dtype)) for x in (got, want))
        if exact:
            np.testing.assert_array_equal(got, want)
        else:
            # The expected values were rounded at each step of another, equally valid, order.
            rounding = 4 * eps * np.abs(want[np.isfinite(want)]).max(initial=0)
            np.testing.assert_allclose(got, want, rtol=case.rtol, atol=max(case.atol, rounding))


def _outcome(case: Any, path: Path, traced: bool) -> tuple[str, str]:
    if _SEEDED.match(case.name):
        return "exempt", "its expected values are one generator's random numbers"
    if traced and case.name.startswith(_BELOW_ROUNDING):
        return "exempt", "onnxruntime's LogSoftmax rounds a result this near to 0 away"
    path.write_bytes(case.model.SerializeToString())
    try:
        model = irc.load(path)
        run = irc.compile(model) if traced else model
        for inputs, expected in case.data_sets:
            results = run(*map(_plain, inputs))
            _compare(results if len(expected) > 1 else [results], expected, case)
    except irc.Error as error:
        return "refused", str(error).removeprefix(f"{path}: ")
    except AssertionError as error:
        return "wrong", str(error)
    except Exception as error:
        return "crashed", repr(error)
    return "passed", ""


def outcomes(pattern: str = "", traced: bool = False) -> Iterator[tuple[str, str, str]]:
    """Each case's name, its outcome and the reason."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            if re.search(pattern, case.name):
                yield case.name, *_outcome(case, Path(folder, "model.onnx"), traced)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--traced", action="store_true")
    parser.add_argument("--verbose", action="store_true", help="print the refusals too")
    args = parser.parse_args()
    counts: Counter[str] = Counter()
    for name, outcome, reason in outcomes(args.pattern, args.traced):
        counts[outcome] += 1
        if outcome in ("wrong", "crashed") or (args.verbose and outcome == "refused"):
            print(f"{outcome} {name}: {' '.join(reason.split()):.300}")
    print(f"onnx {onnx.__version__}:", ", ".join(f"{n} {kind}" for kind, n in counts.most_common()))
    return int(bool(counts["wrong"] or counts["crashed"]))


if __name__ == "__main__":
    sys.exit(main())
