"""`--plugin`, for every command that builds a network."""

from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated

from typer import Option

PluginOption = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE.py", help="Run this file, which registers your own networks, methods or losses."),
]


def load_plugins(files: list[Path] | None) -> None:
    """Plug-ins belong to training, which the core does not import, so its loader is an entry point."""
    if files:
        entry_points(group="heatcount.loaders")["plugins"].load()(files)
