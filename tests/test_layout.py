"""import-linter holds the layers; see pyproject.toml."""

import os
import re
import subprocess
import sys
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


def test_make_admits_the_pythons_that_the_package_does(tmp_path):
    def planned(*arguments):
        command = ["make", "--dry-run", f"VENV={tmp_path}/venv", f"PYTHON={sys.executable}", *arguments]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, env={"PATH": os.environ["PATH"]})

    claimed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"]
    oldest, first_refused = map(int, re.fullmatch(r">=3\.(\d+),<3\.(\d+)", claimed).groups())
    check = f"(3, {oldest}) <= sys.version_info[:2] <= (3, {first_refused - 1})"
    assert check in planned("serve", "INTEL_MAC=").stdout
    assert "<= (3, 13)" in planned("serve", "INTEL_MAC=True").stdout
    assert "no release for Intel Macs" in planned("install", "INTEL_MAC=True").stderr
