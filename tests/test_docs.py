"""The docs' commands run and print what the docs show, and their links lead somewhere."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE, STDOUT

import pytest

from tests.support import ROOT

PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    ROOT / "heatcount/bundled/MODEL_CARD.md",
    *ROOT.glob("docs/*.md"),
]
OPEN_WITH_SYNTHETIC_DATA = (
    "api counting cameras data export methods models own-camera reports runtimes serving training"
)
FRACTION = re.compile(r"\d+\.\d+(?:e[-+]\d+)?|\d+e[-+]\d+")
# With the machine or the model: a model's hash, the fastest runtime, the best step, and the frames that are suggested.
VARIES = re.compile(r"\b[0-9a-f]{12}\b|(?<= on )\w+ (?:cpu|cuda)\b|(?<=Kept step )\d+|\d{4}(?=_T\.jpg$)", re.MULTILINE)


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


def examples(page):
    """Each one's language, code and any output shown after it. `make` has its own tests, and none may download."""
    found = re.findall(r"```(sh|python)\n(.*?)```\n(?:\n```text\n(.*?)```)?", page.read_text(), re.DOTALL)
    return [each for each in found if not each[1].startswith("make ") and "https://" not in each[1]]


def run(language, code, shown, folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    own = {"PATH": programs, "HEATCOUNT_PORT": port, "HEATCOUNT_STATE_DIR": str(folder / "state"), "NO_PROXY": "*"}
    script = code.replace(":8000", f":{port}").replace("curl ", "curl --fail --silent ")
    # A server's log is no part of what an example shows.
    script = re.sub(r" &(?=\s)", " >>server.log 2>&1 &", script)
    command = ["bash", "-ec", f"trap 'jobs -p | xargs -r kill; wait' EXIT\n{script}"]
    if language == "python":
        command = [sys.executable, "-c", code]
    env = os.environ | own | {"PYTHONUNBUFFERED": "1"}
    done = subprocess.run(command, cwd=folder, env=env, stdout=PIPE, stderr=STDOUT, text=True, timeout=1200)
    assert done.returncode == 0, code + done.stdout
    assert not shown or agrees(shown, done.stdout), f"The docs show:\n{shown}\nIt printed:\n{done.stdout}"


def comparable(output):
    lines = [" ".join(line.split()) for line in output.strip().splitlines()]
    return VARIES.sub("?", "\n".join(lines))


def agrees(shown, printed):
    """Lines, words and whole numbers must be the same, and fractions of a like size. `…` stands for anything."""
    shown, printed = map(comparable, (shown, printed))
    words = FRACTION.split(shown)
    pattern = f"({FRACTION.pattern})".join(map(re.escape, words))
    pattern = re.sub(r"(?m)^…(\\\n|$)", lambda _: "(?s:.*?)", pattern).replace("…", ".*")
    match = re.fullmatch(pattern, printed)
    if match is None:
        return False
    pairs = zip(map(float, FRACTION.findall(shown)), map(float, match.groups()), strict=True)
    return all(abs(old - new) <= max(3, max(abs(old), abs(new)) / 2) for old, new in pairs)


@pytest.mark.parametrize(
    ("printed", "is_same"),
    [
        ("Read 320×240 by lite (0123456789ab)\n9.9 people, and more\n", True),
        ("Read 320×240 by lite (0123456789ab)\n1.3 people\n", False),
        ("Read 320×241 by lite (0123456789ab)\n13.4 people\n", False),
        ("Read 320×240 by lite (0123456789ab)\n13.4 persons\n", False),
        ("Read 320×240 by lite (0123456789ab)\n13.4 people\nWarning\n", False),
    ],
)
def test_an_output_is_held_to_its_words_and_the_size_of_its_figures(printed, is_same):
    assert agrees("Read 320×240 by lite (baace675631f)\n13.4 people…\n", printed) == is_same


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """After the README's first commands, which make the files that the others use."""
    folder = tmp_path_factory.mktemp("readme")
    run(*examples(ROOT / "README.md")[0], folder)
    return folder


def test_the_readme_counts_and_watches(folder):
    for example in examples(ROOT / "README.md")[1:3]:
        run(*example, folder)
    assert (folder / "overlay.png").exists()


@pytest.mark.slow
def test_the_readme_teaches_and_trains(folder):
    for example in examples(ROOT / "README.md")[3:]:
        run(*example, folder)
    assert (folder / "adapted/adaptation.json").exists() and (folder / "first.onnx").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", OPEN_WITH_SYNTHETIC_DATA.split())
def test_a_page_opens_with_a_command_that_prints_what_it_shows(folder, name):
    language, code, shown = examples(ROOT / f"docs/{name}.md")[0]
    assert shown
    run(language, code, shown, folder)
