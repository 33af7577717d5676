"""`heatcount synth`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from heatcount.commands.options import JsonFlag, parse_size
from heatcount.console import print_json, print_text
from heatcount.data.synthetic import write_synthetic


def synth(
    folder: Annotated[Path, Argument(help="A new or empty folder.")] = Path("synthetic"),
    train: Annotated[int, Option(min=1, help="Training pairs.")] = 40,
    val: Annotated[int, Option(min=0, help="Validation pairs.")] = 8,
    test: Annotated[int, Option(min=0, help="Test pairs.")] = 12,
    size: Annotated[str, Option(help="Width × height.")] = "320x240",
    max_people: Annotated[int, Option(min=0, max=10_000, help="The most in one scene.")] = 25,
    seed: Annotated[int, Option(min=0)] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Write a small synthetic RGB-T data set: day and night, with people who show in only one image."""
    images = {"train": train, "val": val, "test": test}
    write_synthetic(folder, images, parse_size(size), max_people, seed)
    if as_json:
        print_json({"path": str(folder), "synthetic": True, "splits": images})
    else:
        print_text(f"Wrote a synthetic data set to {folder}: {train} training, {val} validation and {test} test pairs.")
