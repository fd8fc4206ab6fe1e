"""The `irc` command. Each subcommand is `command` in a module of its name, imported on use."""

import errno
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from irc._version import __version__
from irc.errors import Error, InternalError, UndecidedError, command_flags, did_you_mean
from irc.support import files, progress

SUMMARIES = {
    "export": "Compile gradient rules into .mindir files.",
    "show": "Print a graph as text, JSON or a picture.",
    "diff": "Compare files or folders by meaning.",
    "run": "Execute a rule or a model.",
    "lower": "Convert a rule or a model to ONNX or runnable MindIR.",
    "grad": "Write a model's gradient as a model.",
    "train": "Fine-tune a model on arrays of examples.",
    "update-weights": "Write trained weights back into a model.",
    "verify": "Check rules against finite differences.",
    "ops": "List operators and what each supports.",
    "vectors": "Write inputs and results to test another runtime with.",
}


def _remember_debug(context: click.Context, _: click.Parameter, debug: bool) -> None:
    if debug:
        context.meta["debug"] = True


def _debug_option() -> click.Option:
    return click.Option(
        ["--debug"],
        is_flag=True,
        expose_value=False,
        callback=_remember_debug,
        help="Show a traceback with an error.",
    )


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUMMARIES:
            return None
        command: click.Command = import_module(f"irc.cli.{cmd_name.replace('-', '_')}").command
        if all(param.name != "debug" for param in command.params):
            command.params.append(_debug_option())
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        is_unknown = args[0] not in SUMMARIES and not ctx.resilient_parsing
        if is_unknown and (hint := did_you_mean(args[0], SUMMARIES)):
            ctx.fail(f"No such command {args[0]!r}{hint}")
        name, command, rest = super().resolve_command(ctx, args)
        flags = frozenset(flag for p in (command.params if command else ()) for flag in p.opts)
        token = command_flags.set(flags)
        ctx.call_on_close(lambda: command_flags.reset(token))
        return name, command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _ending_quietly(ctx):  # --help prints from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with _ending_quietly(ctx):
            return super().invoke(ctx)


@contextmanager
def _ending_quietly(context: click.Context) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        progress.clear()
        sys.exit(130)
    except BrokenPipeError:
        _discard_output()
        sys.exit(141)
    except (click.ClickException, click.exceptions.Exit, click.Abort):
        raise
    except Exception as error:
        progress.clear()
        if _was_interrupted(error):
            sys.exit(130)
        if context.meta.get("debug"):
            raise
        message, status = _explained(error)
        shown = "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in message)
        click.echo(f"error: {shown}", err=True)
        sys.exit(status)


def _was_interrupted(error: BaseException | None) -> bool:
    """Ctrl-C during an import can come out as the cause of another exception."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def _discard_output() -> None:
    """Python flushes again at exit, which would fail in the same way."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _passed_user_code(error: Exception) -> bool:
    """Whether the user wrote Python that the error came through, such as a loss."""
    import traceback

    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    packages = {str(frame.f_globals.get("__name__")).partition(".")[0] for frame in frames}
    return not packages <= {"irc", "click", *sys.stdlib_module_names}


def _explained(error: Exception) -> tuple[str, int]:
    """A message and an exit status, which is never the 1 that means a difference."""
    if isinstance(error, InternalError):
        return str(error), 3
    if isinstance(error, UndecidedError) and not _passed_user_code(error):
        return error.without_advice(), 2
    if isinstance(error, Error):
        return str(error), 2
    if isinstance(error, MemoryError):
        return "there is not enough memory", 2
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}", 2
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        _discard_output()
        return f"cannot write the output: {error.strerror}", 2
    return f"a fault in irc ({type(error).__name__}: {error!s:.200}); --debug shows where", 3


@click.group(
    "irc",
    cls=_Commands,
    params=[_debug_option()],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="irc")
@click.pass_context
def cli(context: click.Context) -> None:
    """A graph IR compiler for gradients."""
    if context.invoked_subcommand != "export":  # which reads its outputs, to leave them if current
        context.with_resource(files.protecting_inputs())


def main() -> None:
    # A graph is millions of objects that stay alive, and looking them over again frees nothing.
    gc.set_threshold(50_000, 20, 100)
    if sys.stdout is None:  # the caller closed it, and wants no report
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    progress.enable()
    cli(prog_name="irc")
