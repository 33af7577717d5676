"""The root of the command line. Commands are entry points, and only the one that is run gets imported."""

import io
import sys
from importlib.metadata import entry_points
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import heatcount
from heatcount.console import notify
from heatcount.errors import HeatcountError

# A second one of these is far likelier a second thing to count, or to count with, than a correction.
_ONLY_ONCE = frozenset({"--model", "--rgb", "--thermal", "--regions", "--init"})


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Left to itself, the parser keeps the last of a repeated option without a word."""
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        # As a path, the address would get a misleading error, with its password in it.
        if self.name != "watch" and any(_is_stream(name, value) for name, value in values.items()):
            raise HeatcountError("This command reads files. For a camera's stream, use: heatcount watch --rgb ADDRESS")
        for option in dict.fromkeys(given):
            flag = option.opts[0]
            if given.count(option) == 1 or option.multiple or getattr(option, "is_flag", False):
                continue
            if flag in _ONLY_ONCE:
                raise HeatcountError(f"{flag} is given {given.count(option)} times, and this command takes one.")
            notify(f"Warning: {flag} is given {given.count(option)} times. The last one is used.")
        return super().parse_args(ctx, args)


def _is_stream(name: str, value: object) -> bool:
    schemes = ("rtsp://", "rtsps://")
    web_schemes = ("http://", "https://") if name in ("rgb", "thermal") else ()
    return str(value).lower().startswith(schemes + web_schemes)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"heatcount {heatcount.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Count people in aligned RGB + thermal images, and learn to from few labels."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit. A user's mistake is one message, without a traceback."""
    if arguments is None:
        arguments = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks must not cost the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    commands = entry_points(group="heatcount.commands")
    named = [command for command in commands if [command.name] == arguments[:1]]
    for command in named or commands:
        app.command(command.name, cls=_Command)(command.load())
    try:
        app(arguments, prog_name="heatcount")
    except HeatcountError as error:
        notify(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        notify(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(1)
