"""The `irc` command. Each subcommand is `command` in a module of its name, imported on use."""

import gc
import os
import sys
from importlib import import_module

import click

from irc import progress
from irc._version import __version__
from irc.errors import Error

SUMMARIES = {
    "export": "Compile gradient rules into .mindir files.",
    "show": "Print a graph as text, JSON or a picture.",
    "diff": "Compare files or folders by meaning.",
    "run": "Execute a rule or a model.",
    "lower": "Convert a rule or a model to ONNX or runnable MindIR.",
    "grad": "Write a model's gradient as a model.",
    "update-weights": "Write trained weights back into a model.",
    "verify": "Check rules against finite differences.",
    "ops": "List operators and what each supports.",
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

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except Error as error:
            progress.clear()
            if ctx.meta.get("debug"):
                raise
            click.echo(f"error: {error}", err=True)
            sys.exit(2)
        except KeyboardInterrupt:
            sys.exit(130)
        except BrokenPipeError:
            # Python flushes again at exit, which would complain about the same pipe.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)


@click.group(
    "irc",
    cls=_Commands,
    params=[_debug_option()],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="irc")
def cli() -> None:
    """A graph IR compiler for gradients."""


def main() -> None:
    # A graph is millions of objects that stay alive, and looking them over again frees nothing.
    gc.set_threshold(50_000, 20, 100)
    progress.enable()
    cli(prog_name="irc")
