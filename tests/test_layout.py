"""import-linter holds the layers; see pyproject.toml."""

import os
import tomllib
from pathlib import Path

from tests.support import ROOT

PARTS = ("heatcount", "splits", "training", "export", "adaptation", "serve", "app")


def test_every_package_is_in_the_wheel():
    packages = set()
    for part in PARTS:
        # Unlike a glob, this never follows the links that `make install` makes.
        for folder, _, names in os.walk(ROOT / part):
            if any(name.endswith(".py") for name in names):
                packages.add(
                    ".".join(("heatcount", *Path(folder).relative_to(ROOT).parts)).replace(
                        "heatcount.heatcount", "heatcount"
                    )
                )
    assert packages == set(tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"])


def test_the_cores_top_folder_stays_small():
    assert len(list((ROOT / "heatcount").glob("*.py"))) <= 8
