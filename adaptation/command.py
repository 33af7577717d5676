"""`heatcount adapt`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from heatcount.adaptation.frames import DEFAULT_MINUTES, CameraFrames
from heatcount.commands.options import JsonFlag, PersonClassOption, with_person_class
from heatcount.console import notify, print_json, print_text
from heatcount.errors import HeatcountError, needs_extra

_MOST_MINUTES = 7 * 24 * 60


def adapt(
    data: Annotated[
        str, Argument(metavar="DATA", help="A data set, a folder of frames or a video. Labels are optional.")
    ],
    out: Annotated[Path, Option(help="The folder for the model. The same command resumes in it.")],
    model: Annotated[str | None, Option(help="The checkpoint or run folder to adapt.", show_default="bundled")] = None,
    unlabeled: Annotated[
        list[str] | None, Option(metavar="DIR-or-VIDEO", help="More frames of the same camera.")
    ] = None,
    minutes: Annotated[float, Option(help="The most time to take.")] = DEFAULT_MINUTES,
    seed: Annotated[int, Option(min=0, max=2**32)] = 0,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    as_json: JsonFlag = False,
    person_class: PersonClassOption = None,
) -> None:
    """Fit a model to one camera, from a few labelled frames or from none, and export it ready to serve."""
    started = time.monotonic()
    if not 0 < minutes <= _MOST_MINUTES:
        raise HeatcountError(f"--minutes {minutes:g} is not above 0 and at most {_MOST_MINUTES}.")
    frames = CameraFrames.open(with_person_class(data, person_class), unlabeled or ())
    with needs_extra("train", "Adapting"):
        from heatcount.adaptation import pipeline

    result = pipeline.adapt(frames, out, model, minutes, seed, device, started)
    if result["seconds"] > 60 * minutes:
        notify(
            f"Warning: it took {result['seconds'] / 60:.1f} minutes, for the least useful work did not fit into less."
        )
    if as_json:
        notify(result["message"])
        print_json(result)
        return
    print_text(result["message"])
    if result["adapted"]:
        print_text(f"Serve it with: heatcount serve --model {result['model']}")
