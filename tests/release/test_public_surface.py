"""What programs rely on. Every line of public_surface.txt must stay true in every later release.

Additions are deliberate: `python tests/release/test_public_surface.py` writes the file again.
"""

import ast
import inspect
import re
from pathlib import Path

import click
from click.testing import CliRunner

import irc
from irc import distributed
from irc.cli import SUMMARIES, cli
from irc.commands.catalog import signature
from irc.ops.base import operators

RELEASED = Path(__file__).with_name("released_surface.txt")  # never written again
PINNED = Path(__file__).with_name("public_surface.txt")


def parameters(function):
    plain = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return re.sub(r"dtype\('(\w+)'\)", r"\1", str(inspect.Signature(plain)))


def surface():
    lines = []
    for name in irc.__all__:
        value = getattr(irc, name)
        is_called = inspect.isfunction(value) or value is irc.Spec
        lines.append(f"irc.{name}{parameters(value) if is_called else ''}")
    lines.append(f"irc.Program.bind{parameters(irc.Program.bind)}")
    lines += [
        f"irc.Trainer.{name}{parameters(method)}"
        for name, method in vars(irc.Trainer).items()
        if inspect.isfunction(method)
        and name in ("__init__", "step", "save", "checkpoint", "restore")
    ]
    lines += [f"irc.distributed.{name}" for name in distributed.__all__]
    lines += [
        f"irc.{r}.register{parameters(getattr(irc, r).register)}"
        for r in ("bprops", "bprop_getters")
    ]
    lines += [f"F.{name}{parameters(f)}" for name, f in irc.functional.FUNCTIONS.items()]
    ours = [cls for cls in operators().values() if cls.function.__module__.startswith("irc.")]
    lines += [f"P.{signature(cls)}" for cls in ours]
    for name in SUMMARIES:
        for param in cli.get_command(click.Context(cli), name).params:
            choices = getattr(param.type, "choices", [""])
            lines += [
                f"irc {name} {flag} {choice}".strip() for flag in param.opts for choice in choices
            ]
    return sorted(lines)


def test_the_public_surface_is_the_pinned_one():
    pinned, present = set(PINNED.read_text().splitlines()), set(surface())
    assert sorted(pinned - present) == [], "these were released and may not change"
    assert sorted(present - pinned) == [], "these are new: pin them if they are meant to be public"


def only_extends(old, new):
    """Whether each parameter list of a line keeps the old parameters, and adds optional ones."""

    def lists(line):
        found = ast.parse("".join(f"def f({text}): pass\n" for text in parameter_lists(line)))
        return [ast.unparse(function.args).split(", *, ") for function in found.body]

    def extends(before, after):
        return after == before or (after.startswith(f"{before}, ") and "=" in after[len(before) :])

    pairs = zip(lists(old), lists(new), strict=True)
    return all(
        extends(a[0], b[0])
        and all(word in b[-1].split(", ") for k in a[1:] for word in k.split(", "))
        for a, b in pairs
    )


def parameter_lists(line):
    return line[line.index("(") + 1 : -1].split(")(")


def test_what_was_released_is_only_extended():
    present = surface()
    by_name = {line.partition("(")[0]: line for line in present}
    for line in set(RELEASED.read_text().splitlines()) - set(present):
        assert "(" in line and only_extends(line, by_name[line.partition("(")[0]]), line


def test_version():
    assert irc.__version__ in CliRunner().invoke(cli, ["--version"]).output


def test_shell_completion():
    environment = {
        "_IRC_COMPLETE": "bash_complete",
        "COMP_WORDS": "irc export --fo",
        "COMP_CWORD": "2",
    }
    assert "--force" in CliRunner().invoke(cli, prog_name="irc", env=environment).output


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n")
