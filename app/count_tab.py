"""The tab that counts one pair."""

import json
from functools import partial
from typing import Any

import gradio as gr

from heatcount.app.examples import Example
from heatcount.app.widgets import Context, fit_for_page, legend, notice, picture, table, upload
from heatcount.errors import HeatcountError
from heatcount.imaging.decoding import decode_image
from heatcount.imaging.pixels import Modality, encode_image
from heatcount.inference.intervals import describe_interval
from heatcount.inference.result import CountResult
from heatcount.reporting.overlays import draw_blend, overlay_peak

_VIEWS = ["On thermal", "On visible", "Alignment"]


def add_count_tab(context: Context, settings: list[Any], examples: list[Example]) -> None:
    with gr.Row():
        with gr.Column(scale=2, min_width=300):
            with gr.Row():
                rgb, thermal = _image_input(context, "rgb", "Visible"), _image_input(context, "thermal", "Thermal")
            button = gr.Button("Count", variant="primary", elem_id="count")
            gallery = gr.Gallery(
                [(example.thumbnail(), example.caption) for example in examples],
                label="Examples",
                columns=3,
                height="auto",
                allow_preview=False,
                buttons=[],
                interactive=False,
                elem_id="examples",
            )
        with gr.Column(scale=3, min_width=300):
            summary = gr.HTML(notice("Upload either image or both, or choose an example."), elem_id="summary")
            with gr.Column(visible=False) as results:
                view = gr.Radio(_VIEWS, show_label=False, container=False)
                shown, key = picture("Result", show_label=False, elem_id="overlay"), gr.HTML()
                downloads = gr.File(label="Downloads", file_count="multiple", interactive=False, elem_id="downloads")
    views = gr.State({})

    def count(*values: Any) -> tuple[Any, ...]:
        try:
            result, pictures, files = context.run(partial(_count, context, *values))
        except HeatcountError as error:
            return (
                context.alert(error, *values[:2], *values[3:5]),
                gr.Column(visible=False),
                gr.skip(),
                None,
                "",
                None,
                {},
            )
        first = next(iter(pictures))
        choice = gr.Radio(list(pictures), value=first)
        return _summary(result), gr.Column(visible=True), choice, *pictures[first], files, pictures

    def choose(event: gr.SelectData) -> list[str | None]:
        paths = examples[event.index].rgb, examples[event.index].thermal
        return [context.workspace.save({path.name: path.read_bytes()})[0] if path else None for path in paths]

    inputs, outputs = [rgb, thermal, *settings], [summary, results, view, shown, key, downloads, views]
    button.click(count, inputs, outputs, api_name="count", show_progress_on=summary)
    gallery.select(choose, None, [rgb, thermal]).then(count, inputs, outputs, api_name=False, show_progress_on=summary)
    view.input(lambda name, pictures: pictures.get(name, (None, "")), [view, views], [shown, key])


def _image_input(context: Context, modality: Modality, title: str) -> gr.File:
    with gr.Column(min_width=200):
        file = upload(f"{title} image", elem_id=f"{modality}-file")
        preview, reading = picture("Preview", show_label=False, visible=False, elem_id=f"{modality}-preview"), gr.HTML()

    def show(path: str | None) -> tuple[gr.Image, str]:
        try:
            if not (file := context.uploaded(path)):
                return gr.Image(None, visible=False), ""
            decoded = context.run(lambda: decode_image(file, modality))
        except HeatcountError as error:
            return gr.Image(None, visible=False), context.alert(error, path)
        size = f"{decoded.reading.width}×{decoded.reading.height}"
        return gr.Image(fit_for_page(decoded.image, 640), visible=True), notice(
            f"{size}, {decoded.reading.description}"
        )

    file.change(show, file, [preview, reading], show_progress="hidden")
    return file


def _count(
    context: Context, rgb: str | None, thermal: str | None, *settings: Any
) -> tuple[CountResult, dict[str, tuple[str, str]], list[str]]:
    """The result; each view's picture and key; the downloads."""
    counter, regions = context.prepared(*settings)
    result = context.service.count(counter, context.uploaded(rgb), context.uploaded(thermal), regions)
    pair, key = result.pair, legend(overlay_peak(result.density), result.pair.size[0] / result.density.shape[1])
    pictures = {}
    if pair.thermal is not None:
        pictures["On thermal"] = result.overlay("thermal"), key
    if pair.rgb is not None:
        pictures["On visible"] = result.overlay("rgb"), key
    if pair.rgb is not None and pair.thermal is not None:
        hint = "Visible is cyan and thermal is red. If edges are doubled, make an alignment with heatcount align."
        pictures["Alignment"] = draw_blend(pair.rgb, pair.thermal), notice(hint)
    save = context.workspace.save
    views = {
        name: (save({"view.png": encode_image(fit_for_page(image), ".png")})[0], text)
        for name, (image, text) in pictures.items()
    }
    files = {
        "result.json": json.dumps(result.as_json(positions=True)).encode(),
        "overlay.png": result.overlay_file(),
        "density.npy": result.density_npy(),
    }
    return result, views, save(files)


def _summary(result: CountResult) -> str:
    parts = [f'<p class="hc-count"><strong>{result.count:.1f}</strong> people</p>']
    if result.interval:
        parts.append(notice(f"{describe_interval(result.interval)}, if the scene is like those the model knows."))
    parts += [notice(warning.message, "warning") for warning in result.warnings]
    if result.regions:
        rows = [(name, each["count"], each.get("per_m2")) for name, each in result.regions.items()]
        parts.append(table(["Region", "People", "Per m²"], rows))
    read = "; ".join(f"{name} as {reading.description}" for name, reading in result.pair.readings.items())
    milliseconds = sum(result.timings_ms.values())
    return "".join(
        [*parts, notice(f"Read {read}. Counted by {result.model} on {result.runtime} in {milliseconds:.0f} ms.")]
    )
