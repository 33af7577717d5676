"""`heatcount suggest`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from heatcount.commands.options import JsonFlag, ModelOption
from heatcount.console import notify, print_json, print_text, progress_bar
from heatcount.data import DataSource, Sample, open_dataset
from heatcount.data.suggestion import MOST_CANDIDATES, FrameSummary, choose_frames, suggest_samples
from heatcount.errors import HeatcountError
from heatcount.files import read_bytes, write_bytes
from heatcount.inference.counter import Counter
from heatcount.sources.footage import Footage


def suggest(
    source: Annotated[str, Argument(metavar="DIR-or-VIDEO", help="One camera's frames, with any options of DATA.")],
    frames: Annotated[int, Option(min=1, max=MOST_CANDIDATES, help="How many to name.")] = 10,
    out: Annotated[Path | None, Option(help="Copy them into this folder.")] = None,
    model: ModelOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Name the frames that are most worth labelling for `heatcount adapt`."""
    parsed = DataSource.parse(source)
    choose = _from_video if parsed.is_video else _from_folder
    chosen = choose(parsed, frames, Counter(model), out)
    if len(chosen) < frames:
        notify(f"Only {len(chosen)} of the frames differ enough from the others to be worth labelling.")
    if out and chosen:
        # A video's frames are written as they were read, and a folder's are copied as they are stored.
        copies = str(out) if parsed.is_video else f"{out}{parsed.camera_options()}"
        command = shlex.join(["heatcount", "adapt", copies, "--unlabeled", source, "--out", "adapted"])
        notify(f"Copied them to {out}. Mark every head in each, then run: {command}")
    if as_json:
        print_json({"frames": chosen})
    elif chosen:
        print_text("\n".join(map(str, chosen)))


def _from_folder(source: DataSource, wanted: int, counter: Counter, out: Path | None) -> list[str]:
    frames = open_dataset(source).own_frames()
    if source.empty is None:
        # A frame that may be unlabelled costs a glance if it is not.
        frames = [each.without_label() if each.labeled and each.label().maybe_unlabeled else each for each in frames]
    chosen = suggest_samples(frames, wanted, counter)
    if out:
        _copy(chosen, out)
    return [str(sample.frame_path) for sample in chosen]


def _copy(samples: list[Sample], out: Path) -> None:
    """Images keep their names, unless only their folders told which is thermal."""
    copies = {}
    for sample in samples:
        for path, tag in ((sample.rgb, "RGB"), (sample.thermal, "T")):
            if path:
                is_plain = sample.thermal is None and path.stem == sample.id
                name = path.name if is_plain else f"{sample.id}_{tag}{path.suffix}"
                copies[out / name] = read_bytes(path)
    _write_new(copies)


def _write_new(files: dict[Path, bytes]) -> None:
    for path, content in files.items():
        if path.exists() and read_bytes(path) != content:
            raise HeatcountError(f"--out would overwrite {path}, which is another image. Choose another folder.")
    for path, content in files.items():
        write_bytes(path, content)


def _from_video(source: DataSource, wanted: int, counter: Counter, out: Path | None) -> list[int]:
    footage = Footage(source.path, source.camera_settings(), source.lone)
    notify(f"Reading {footage.describe()}.")
    summaries = {}
    with progress_bar("Looking at frames", footage.expected_frames(MOST_CANDIDATES)) as advance:
        for number, pair in footage.frames(MOST_CANDIDATES):
            summaries[number] = FrameSummary.of(pair, counter)
            advance("")
    numbers = list(summaries)
    chosen = [numbers[index] for index in choose_frames(list(summaries.values()), wanted)]
    if out:
        # A second pass, for the frames of a long video would not fit in memory.
        frames = (frame for frame in footage.frames(MOST_CANDIDATES) if frame[0] in chosen)
        _write_new({path: content for frame in frames for path, content in footage.as_files(*frame, out).items()})
    return chosen
