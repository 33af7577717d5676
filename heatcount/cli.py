"""The root of the command line. Commands are entry points, and only the one that is run gets imported."""

import sys
from importlib.metadata import entry_points
from typing import Annotated

import typer

import heatcount
from heatcount.console import notify
from heatcount.errors import HeatcountError


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"heatcount {heatcount.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Count people in aligned RGB + thermal images, and learn to from few labels."""


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    commands = entry_points(group="heatcount.commands")
    for command in [command for command in commands if [command.name] == arguments[:1]] or commands:
        app.command(command.name)(command.load())
    try:
        app(arguments, prog_name="heatcount")
    except HeatcountError as error:
        notify(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        notify(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(1)
