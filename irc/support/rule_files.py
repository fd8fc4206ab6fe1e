"""Where a rule or a definition lies in an exported folder. docs/format.md gives the layout."""

from pathlib import Path

SUFFIX = "_bprop.mindir"
OPERATORS = "operators"
FUNCTIONS = "operators/functions"

# MindSpore's second spellings of some names, which differ from the first only in case. Their files
# are marked, or the two would be one file on macOS and Windows.
_ALIASES = frozenset(
    ["FastGelu", "PsROIPooling", "PsROIPoolingGrad", "identity", "reshape", "shape"]
)
_MARK = "-alias"


def file_stem(operator: str) -> str:
    return operator + _MARK if operator in _ALIASES else operator


def rule_name(operator: str) -> str:
    return file_stem(operator) + SUFFIX


def rule_file(folder: Path, operator: str) -> Path:
    return folder / rule_name(operator)


def operator_of(file_name: str) -> str:
    """The operator whose rule has this file name."""
    stem = file_name.removesuffix(SUFFIX)
    return bare if (bare := stem.removesuffix(_MARK)) in _ALIASES else stem


def ruled_operators(folder: Path) -> list[str]:
    return sorted(operator_of(path.name) for path in folder.glob(f"*{SUFFIX}"))


def operator_definition(operator: str) -> str:
    return f"{OPERATORS}/{file_stem(operator)}.mindir"


def function_definition(name: str) -> str:
    return f"{FUNCTIONS}/{name}.mindir"
