import ast
import tomllib

import pytest

from tests.support import ROOT

MAY_IMPORT = {
    "heatcount": set(),
    "splits": set(),
    "training": {"splits"},
    "export": {"training"},
    "adaptation": {"training", "export"},
    "serve": set(),
    "app": {"serve"},
}
TRAINING_ONLY = {"torch", "torchvision", "timm", "safetensors", "lightning_fabric", "onnx", "fvcore"}


def imports_of(part):
    for path in (ROOT / part).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_each_part_imports_only_the_parts_below_it(part):
    used = {name[1] for name in imports_of(part) if name[0] == "heatcount" and name[1:]}
    assert used & MAY_IMPORT.keys() <= MAY_IMPORT[part] | {part}


@pytest.mark.parametrize("part", ["heatcount", "splits", "serve", "app"])
def test_the_plain_install_needs_no_training_library(part):
    assert not {name[0] for name in imports_of(part)} & TRAINING_ONLY


def test_every_package_is_in_the_wheel():
    folders = {path.parent.relative_to(ROOT).parts for part in MAY_IMPORT for path in (ROOT / part).rglob("*.py")}
    packages = {".".join(parts if parts[0] == "heatcount" else ("heatcount", *parts)) for parts in folders}
    assert packages == set(tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"])
