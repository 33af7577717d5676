"""`heatcount video`."""

import collections
import math
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from heatcount.commands.options import (
    AlignmentOption,
    DeviceOption,
    JsonFlag,
    MaxSideOption,
    ModelOption,
    RegionsOption,
    RuntimeOption,
    ThermalRangeOption,
    check_outputs,
)
from heatcount.console import notify, print_json, print_text, progress_bar
from heatcount.counter import Counter
from heatcount.drawing import draw_caption
from heatcount.errors import HeatcountError
from heatcount.files import write_bytes

# One colour scale for every frame, so that the overlay does not flicker.
_OVERLAY_PEAK = 0.3


def video(
    csv: Annotated[Path, Option(help="Write the time series.")],
    rgb: Annotated[Path | None, Option(help="The visible recording.")] = None,
    thermal: Annotated[Path | None, Option(help="The thermal recording.")] = None,
    plot: Annotated[Path | None, Option(help="Write the plot (.png).", show_default="beside the CSV")] = None,
    overlay: Annotated[Path | None, Option(help="Write the density over the frames (.mp4, .avi, .webm).")] = None,
    every: Annotated[float, Option(min=0, max=86400, help="Seconds between counts; 0 counts every frame.")] = 0,
    offset: Annotated[float, Option(help="Seconds by which the visible recording starts after the thermal.")] = 0,
    regions: RegionsOption = None,
    alignment: AlignmentOption = None,
    thermal_range: ThermalRangeOption = None,
    max_side: MaxSideOption = None,
    model: ModelOption = None,
    device: DeviceOption = "auto",
    runtime: RuntimeOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Count through one recording, or through two of the same view, paired by time."""
    from heatcount.batch import INTERVAL_COLUMNS, result_cells, result_columns
    from heatcount.plots import Timeline
    from heatcount.recordings import Recording, paired_frames, writing_video
    from heatcount.regions import read_regions
    from heatcount.spreadsheet import writing_csv

    plot = plot or csv.with_suffix(".png")
    check_outputs({"--csv": csv, "--plot": plot, "--overlay": overlay}, [rgb, thermal, regions, alignment])
    if plot.suffix.lower() != ".png":
        raise HeatcountError(f"The plot is a PNG, and cannot be called {plot}. End its name with .png.")
    visible = Recording(rgb, offset if thermal else 0) if rgb else None
    heat = Recording(thermal) if thermal else None
    clock = heat or visible
    if not clock:
        raise HeatcountError("There is no recording to count. Give --rgb FILE, --thermal FILE or both.")
    counter = Counter(model, device=device, runtime=runtime).adjusted(alignment, thermal_range, max_side)
    areas = read_regions(regions) if regions else None
    columns = [*result_columns(areas), *INTERVAL_COLUMNS]
    timeline = Timeline(["whole frame", *(area.name for area in areas or ())])
    rate = min(clock.fps, 1 / every) if every else clock.fps
    frames, total, peak, messages, warned = 0, 0.0, (-math.inf, 0.0), dict[str, str](), collections.Counter[str]()
    with ExitStack() as stack:
        write_row = stack.enter_context(writing_csv(csv, ["seconds", *columns]))
        movie = overlay and stack.enter_context(writing_video(overlay, max(rate, 1)))
        advance = stack.enter_context(progress_bar("Counting", math.ceil(clock.frames * rate / clock.fps)))
        for seconds, pair in paired_frames(visible, heat, counter.camera, every):
            result = counter.count_pair(pair, regions=areas)
            cells = result_cells(result.as_json())
            write_row([round(seconds, 3), *(cells[column] for column in columns)])
            timeline.add(seconds, [result.count, *(region["count"] for region in result.regions.values())])
            if movie:
                movie.write(seconds, draw_caption(result.overlay(peak=_OVERLAY_PEAK), f"{result.count:.1f} people"))
            frames, total, peak = frames + 1, total + result.count, max(peak, (result.count, seconds))
            messages |= {warning.code: warning.message for warning in result.warnings}
            warned.update({warning.code for warning in result.warnings})
            advance(f"{result.count:.1f} people")
    write_bytes(plot, timeline.png())
    warnings = [
        {"code": code, "message": f"In {warned[code]} of {frames} frames: {text}"} for code, text in messages.items()
    ]
    for recording in (visible, heat):
        if recording and recording.cut_short_at is not None:
            message = f"{recording.path} cannot be decoded past {recording.cut_short_at:.1f} s. Copy it again."
            warnings.append({"code": "cut_short", "message": message})
    if as_json:
        summary = {"frames": frames, "mean": total / frames, "peak": peak[0], "peak_seconds": peak[1]}
        print_json(summary | {"warnings": warnings, "inputs": result.as_json()["inputs"]})
        return
    for warning in warnings:
        notify(f"Warning: {warning['message']}")
    notify(f"Wrote {', '.join(str(path) for path in (csv, plot, overlay) if path)}.")
    print_text(
        f"{total / frames:.1f} people on average over {frames} frames; at most {peak[0]:.1f}, at {peak[1]:.1f} s"
    )
