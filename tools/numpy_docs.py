"""Write docs/numpy.md from irc.numpy; with --check, only say whether it is current."""

import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

from irc.numpy.dispatch import ADVICE
from irc.numpy.registry import supported
from irc.support import files

PAGE = Path(__file__).resolve().parent.parent / "docs" / "numpy.md"

_INTRODUCTION = """# NumPy functions

`tools/numpy_docs.py` writes this page. These {count} NumPy functions and ufuncs accept traced
arrays, and so work under `irc.grad`, `irc.vmap`, `irc.compile` and `@irc.function`. Each is also in
`irc.functional`, as in `F.std` and `F.linalg.norm`. Any other one stops with an error that names
it, unless none of its arguments is symbolic: then NumPy itself runs it.

An option that irc lacks, such as `out`, is refused in the same way. [Differences from
NumPy](python.md#differences-from-numpy) lists where a result can differ.
"""
_NOTES = """## Notes

- A ufunc of two operands also has `outer`. `add`, `multiply`, `maximum`, `minimum` and `logaddexp`
  have `reduce` and `accumulate`; `fmax`, `fmin`, `logical_and` and `logical_or` have `reduce`.
- `array`, `asarray`, `asanyarray`, `full`, `zeros` and `ones` dispatch only when they are given
  `like=`. `np.stack` builds an array from traced numbers.
- ONNX has no eigenvalues and no SVD. So `eig`, `eigh`, `svd`, `pinv`, `lstsq`, `polyfit`,
  `matrix_rank`, and the norms and condition numbers that need singular values compile only for the
  back end `"numpy"`. So does `nextafter`.
- `svd` and `cholesky` take real matrices. `eig` and `eigvals` always give complex results.
- Sorts are stable, and `partition` sorts the whole axis.
- The size of the result of `nonzero`, `unique`, `repeat` with a count for each element, and their
  like depends on the data. Such a result cannot be mapped with `vmap`.
"""
_GROUPS = {
    "": "`numpy`",
    "linalg": "`numpy.linalg`",
    "fft": "`numpy.fft`",
    "lib.stride_tricks": "`numpy.lib.stride_tricks`",
    "scipy.special": "Ufuncs of `scipy.special`",
}


def _listed(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(names)) + ".", 100)


def page() -> str:
    names = [name.rpartition(".") for name in supported()]
    count = sum(module != "scipy.special" for module, _, _ in names)
    parts = [_INTRODUCTION.format(count=count)]
    for group, title in _GROUPS.items():
        members = [name for module, _, name in names if module == group]
        parts.append(f"## {title}\n\n{_listed(members)}\n")
    rows = "".join(f"| `{name}` | {advice} |\n" for name, advice in sorted(ADVICE.items()))
    parts.append(
        "## Differentiable functions that are refused\n\n"
        f"| Function | What to do |\n|---|---|\n{rows}"
    )
    return "\n".join([*parts, _NOTES])


def main() -> int:
    if "--check" not in sys.argv:
        with files.replacing(PAGE) as temporary:
            temporary.write_text(page(), encoding="utf-8")
    elif not PAGE.exists() or PAGE.read_text(encoding="utf-8") != page():
        print("docs/numpy.md is out of date; run `make docs`", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
