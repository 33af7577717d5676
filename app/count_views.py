"""What the Count tab shows, as HTML. Pictures and downloads are files in the workspace."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from heatcount.app.widgets import Context, download_links, figure, fit_for_page, legend, notice, table
from heatcount.errors import HeatcountError
from heatcount.files import read_bytes
from heatcount.imaging.alignment import Alignment
from heatcount.imaging.decoding import decode_image
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, Modality
from heatcount.imaging.reading import InputWarning
from heatcount.inference.intervals import describe_interval
from heatcount.inference.regions import read_regions, regions_as_json
from heatcount.inference.result import CountResult
from heatcount.reporting.count_table import describe_model
from heatcount.reporting.overlays import draw_blend, draw_points, overlay_peak, picture_file

_PREVIEW_SIDE = 640
# The button that mends what a warning is about, and its title.
_FIXES = {
    "misaligned": ("align", "Align the pair"),
    "aspect_mismatch": ("align", "Align the pair"),
    "swapped_inputs": ("swap", "Swap visible and thermal"),
}
_BLEND_KEY = "Visible is cyan and thermal is red. If edges are doubled, press Align."


class _View(NamedTuple):
    title: str
    file_name: str
    description: str
    image: Image
    key: str


def preview(modality: Modality, context: Context, path: str | None, thermal_range: str | None = None) -> str:
    """The image as the model will get it."""
    file = context.uploaded(path)
    if file is None:
        return ""
    decoded = decode_image(file, modality, context.camera(thermal_range).thermal_range)
    reading = decoded.reading
    (address,) = context.publish({"preview.png": picture_file(fit_for_page(decoded.image, _PREVIEW_SIDE))})
    picture = f'<img src="{address}" alt="Preview of {escape(file.name)}">'
    return picture + notice(f"{file.name}: {reading.width}×{reading.height}, {reading.description}")


def count_result(context: Context, rgb: str | None, thermal: str | None, *settings: Any) -> str:
    """`settings` are as for `Context.prepared`."""
    counter, regions = context.prepared(*settings)
    result = context.service.count(counter, context.uploaded(rgb), context.uploaded(thermal), regions)
    names = " and ".join(Path(path).name for path in (rgb, thermal) if path)
    extras = [Path(path).name for path in settings[1:3] if path]
    parts = [f'<p class="hc-count"><strong>{result.count:.1f}</strong> people</p>']
    parts.append(notice(f"In {names}" + (f", with {' and '.join(extras)}." if extras else ".")))
    if result.interval:
        parts.append(notice(f"{describe_interval(result.interval)}, if the scene is like those the model knows."))
    parts += [_warning(warning) for warning in result.warnings]
    if result.regions:
        parts.append(_region_table(result))
    parts.append(_views_and_downloads(context, result))
    read = "; ".join(f"{name} as {reading.description}" for name, reading in result.pair.readings.items())
    model = describe_model(result.model, result.model_sha256)
    parts.append(
        notice(f"Read {read}. Counted by {model} on {result.runtime} in {sum(result.timings_ms.values()):.0f} ms.")
    )
    return "".join(parts)


def find_alignment(context: Context, rgb: str | None, thermal: str | None, thermal_range: str | None) -> str:
    """The path of the pair's alignment file."""
    from heatcount.imaging.alignment_search import align_pairs

    if not (rgb and thermal):
        raise HeatcountError("Aligning needs both images. Upload the other one.")
    pair = Pair.read(context.uploaded(rgb), context.uploaded(thermal), context.camera(thermal_range))
    return context.workspace.save({"alignment.json": align_pairs([pair]).model_dump_json(indent=2).encode()})[0]


def before_and_after(
    context: Context, rgb: str | None, thermal: str | None, alignment: str | None, thermal_range: str | None
) -> str:
    """The pair blended without and with the alignment. Empty without all three."""
    file = context.uploaded(alignment)
    if not (rgb and thermal and file):
        return ""
    camera = context.camera(thermal_range)
    found = Alignment.read(file)
    figures = []
    for title, each in (("Before", camera), ("After", replace(camera, alignment=found))):
        blend = draw_blend(*Pair.read(context.uploaded(rgb), context.uploaded(thermal), each).filled())
        (address,) = context.publish({"blend.png": picture_file(fit_for_page(blend, _PREVIEW_SIDE))})
        figures.append(figure(address, f"{title} aligning: visible in cyan, thermal in red", f"{title} aligning"))
    (download,) = context.publish({"alignment.json": read_bytes(file)})
    links = download_links({"alignment.json": download})
    return f'{notice(found.describe(), "lead")}<div class="hc-figures">{"".join(figures)}</div>{links}'


def drawing_task(
    context: Context, rgb: str | None, thermal: str | None, regions: str | None, thermal_range: str | None
) -> dict[str, Any]:
    """What the region editor starts from: the frame's `picture` and `size`, and the `regions` so far."""
    if not (rgb or thermal):
        raise HeatcountError("There is no picture to draw on. Upload an image, or choose an example.")
    pair = Pair.read(context.uploaded(rgb), context.uploaded(thermal), context.camera(thermal_range))
    (address,) = context.publish({"frame.png": picture_file(fit_for_page(pair.frame, 2048))})
    file = context.uploaded(regions)
    return {"picture": address, "size": pair.size, "regions": regions_as_json(read_regions(file) if file else [])}


def _warning(warning: InputWarning) -> str:
    if warning.code not in _FIXES:
        return notice(warning.message, "warning")
    button, title = _FIXES[warning.code]
    # The page has its own button for what the message tells a terminal's user to type.
    message = re.sub(r" [^.]*`heatcount align`[^.]*\.", "", warning.message)
    return (
        f'<p class="hc-warning">{escape(message)} <button class="hc-button" data-press="{button}">{title}</button></p>'
    )


def _region_table(result: CountResult) -> str:
    rows = []
    for region, label in zip(result.shapes, result.region_labels(), strict=True):
        if not region.ignored:
            counts = result.regions[region.name]
            name = region.name if label == region.name else f"{region.name} ({label})"
            rows.append((name, counts["count"], counts.get("per_m2")))
    return table(["Region", "People", "Per m²"], rows)


def _views(result: CountResult) -> Iterator[_View]:
    pair = result.pair
    key = legend(overlay_peak(result.density), pair.size[0] / result.density.shape[1])
    if pair.thermal is not None:
        yield _View(
            "On thermal", "overlay.png", "The density of people over the thermal image", result.overlay("thermal"), key
        )
    if pair.rgb is not None:
        name = "overlay.png" if pair.thermal is None else "overlay-visible.png"
        yield _View("On visible", name, "The density of people over the visible image", result.overlay("rgb"), key)
    points_key = notice(f"A circle for each of the {len(result.points)} people who stand apart enough to tell.")
    yield _View(
        "Points",
        "points.png",
        "A circle on each person",
        draw_points(Pair(pair.frame, None), result.points),
        points_key,
    )
    if pair.rgb is not None and pair.thermal is not None:
        yield _View(
            "Alignment", "blend.png", "Both images blended", draw_blend(pair.rgb, pair.thermal), notice(_BLEND_KEY)
        )


def _views_and_downloads(context: Context, result: CountResult) -> str:
    views = list(_views(result))
    files = {
        "result.json": json.dumps(result.as_json(positions=True, points=True)).encode(),
        "density.npy": result.density_npy(),
    }
    files |= {view.file_name: picture_file(view.image) for view in views}
    downloads = dict(zip(files, context.publish(files), strict=True))
    panels = {}
    for view in views:
        address = downloads[view.file_name]
        if (small := fit_for_page(view.image)) is not view.image:
            (address,) = context.publish({view.file_name: picture_file(small)})
        panels[view.title] = f'<img src="{address}" alt="{view.description}">{view.key}'
    first = views[0].title
    choices = []
    for title, panel in panels.items():
        radio = f'<input type="radio" name="view"{" checked" if title == first else ""}>'
        choices.append(f"<label>{radio}{title}<template>{panel}</template></label>")
    chooser = f'<div class="hc-toolbar" role="radiogroup" aria-label="View">{"".join(choices)}</div>'
    return f'{chooser}<div id="overlay">{panels[first]}</div>{download_links(downloads)}'
