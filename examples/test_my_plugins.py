"""heatcount's contract tests, on the plug-ins beside this file: `pytest examples`."""

from pathlib import Path

from heatcount.testing import check_loss, check_method, check_network
from heatcount.training import load_plugins

HERE = Path(__file__).parent


def test_the_method() -> None:
    load_plugins([HERE / "my_method.py"])
    check_method("thermal-student")


def test_the_network_and_the_loss() -> None:
    load_plugins([HERE / "my_network.py"])
    check_network("tiny")
    check_loss("count-l1")
