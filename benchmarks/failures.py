"""A picture of the frames of one data set on which a model counts most wrongly.

python benchmarks/failures.py DATA OUT.jpg [--split val] [--model M]
"""

from pathlib import Path

import numpy as np
import typer

from heatcount import Counter, open_dataset
from heatcount.data import Sample
from heatcount.files import write_bytes
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, resize
from heatcount.reporting.overlays import draw_caption, draw_points, picture_file

PANEL_SIZE = (500, 400)
PANELS_IN_A_ROW = 2


def error(counter: Counter, sample: Sample) -> float:
    return counter.count_pair(sample.read()).count - len(sample.points())


def panel(counter: Counter, sample: Sample) -> Image:
    """The density in colour, and a ring on each label."""
    result = counter.count_pair(sample.read())
    picture = resize(draw_points(Pair(result.overlay(), None), sample.points()), *PANEL_SIZE)
    return draw_caption(picture, f"{result.count:.1f} counted, {len(sample.points())} labelled")


def main(data: str, out: Path, split: str = "val", model: str | None = None) -> None:
    """The upper row has the worst undercounts, and the lower one the worst overcounts."""
    counter = Counter(model)
    labeled = [sample for sample in open_dataset(data).split(split) if sample.labeled]
    by_error = sorted(labeled, key=lambda sample: error(counter, sample))
    rows = by_error[:PANELS_IN_A_ROW], by_error[::-1][:PANELS_IN_A_ROW]
    picture = np.vstack([np.hstack([panel(counter, sample) for sample in row]) for row in rows])
    write_bytes(out, picture_file(picture, out.suffix))


if __name__ == "__main__":
    typer.run(main)
