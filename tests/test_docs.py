"""The docs' commands run, and their links lead somewhere."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "heatcount/bundled/MODEL_CARD.md",
    *ROOT.glob("docs/*.md"),
]
OPEN_WITH_SYNTHETIC_DATA = "api counting cameras data export methods models own-camera runtimes serving training"


def without_code(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", without_code(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", without_code(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def blocks(page):
    """Each one's language and code. `make` has its own tests."""
    found = re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL)
    return [(language, code) for language, code in found if not code.startswith("make ")]


def run(language, code, folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    own = {"PATH": programs, "HEATCOUNT_PORT": port, "HEATCOUNT_STATE_DIR": str(folder / "state"), "NO_PROXY": "*"}
    script = code.replace(":8000", f":{port}").replace("curl ", "curl --fail ")
    command = ["bash", "-ec", f"trap 'jobs -p | xargs -r kill; wait' EXIT\n{script}"]
    if language == "python":
        command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=folder, env=os.environ | own, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, code + done.stderr


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """After the README's first commands, which make the files that the others use."""
    folder = tmp_path_factory.mktemp("readme")
    run(*blocks(ROOT / "README.md")[0], folder)
    return folder


def test_the_readme_counts_and_watches(folder):
    for block in blocks(ROOT / "README.md")[1:3]:
        run(*block, folder)
    assert (folder / "overlay.png").exists()


@pytest.mark.slow
def test_the_readme_teaches_and_trains(folder):
    for block in blocks(ROOT / "README.md")[3:]:
        run(*block, folder)
    assert (folder / "adapted/adaptation.json").exists() and (folder / "first.onnx").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", OPEN_WITH_SYNTHETIC_DATA.split())
def test_a_page_opens_with_a_command_that_works(folder, name):
    run(*blocks(ROOT / f"docs/{name}.md")[0], folder)
