"""The tab that counts one pair, and mends what spoils its count."""

import json
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import gradio as gr

from heatcount.app import count_views
from heatcount.app.current import shown_while_current
from heatcount.app.examples import Example
from heatcount.app.widgets import Context, notice, upload
from heatcount.errors import HeatcountError
from heatcount.imaging.pixels import Modality

_HINT = notice("Upload either image or both and press Count, or choose an example.")
_PRESS_COUNT = "() => document.getElementById('count').click()"


def add_count_tab(context: Context, settings: list[Any], examples: list[Example]) -> None:
    """`settings` are the page's model, regions, alignment and thermal range."""
    _, regions, alignment, thermal_range = settings
    with gr.Row():
        with gr.Column(scale=2, min_width=300):
            with gr.Row():
                rgb = _image_input(context, "rgb", "Visible", thermal_range)
                thermal = _image_input(context, "thermal", "Thermal", thermal_range)
            count = gr.Button("Count", variant="primary", elem_id="count")
            with gr.Row():
                draw = gr.Button("Draw regions", size="md", min_width=140, elem_id="draw")
                align = gr.Button("Align", size="md", min_width=70, elem_id="align")
                swap = gr.Button("Swap", size="md", min_width=70, elem_id="swap")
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
        with gr.Column(scale=3, min_width=300, elem_id="results"):
            summary = gr.HTML(_HINT, elem_id="summary", elem_classes="hc-own")
            aligned = gr.HTML(elem_id="aligned", elem_classes="hc-own")

    def choose(event: gr.SelectData) -> list[str | None]:
        """Another camera's alignment and range must not be applied to an example."""
        example = examples[event.index]
        copies = [
            context.workspace.save({path.name: path.read_bytes()})[0] if path else None
            for path in (example.rgb, example.thermal)
        ]
        return [*copies, None, ""]

    counted = partial(_answered, context, count_views.count_result)
    shown_while_current(
        counted,
        [rgb, thermal, *settings],
        summary,
        [count.click],
        _HINT,
        api_name="count",
        show_progress="minimal",
        show_progress_on=summary,
    )
    chosen = gallery.select(
        choose, None, [rgb, thermal, alignment, thermal_range], trigger_mode="always_last", show_progress="hidden"
    )
    swapped = swap.click(lambda first, second: (second, first), [rgb, thermal], [rgb, thermal])
    for event in (chosen, swapped):
        event.success(None, js=_PRESS_COUNT)
    _wire_aligning(context, align, [rgb, thermal, alignment, thermal_range], aligned)
    _wire_drawing(context, draw, [rgb, thermal, regions, thermal_range])


def _image_input(context: Context, modality: Modality, title: str, thermal_range: gr.Textbox) -> gr.File:
    with gr.Column(min_width=180):
        file = upload(f"{title} image", elem_id=f"{modality}-file")
        shown = gr.HTML(elem_id=f"{modality}-preview", elem_classes="hc-own")
    inputs: list[Any] = [file, thermal_range] if modality == "thermal" else [file]
    preview = partial(_answered, context, partial(count_views.preview, modality))
    shown_while_current(preview, inputs, shown, [component.change for component in inputs])
    return file


def _answered(context: Context, work: Callable[..., str], *values: Any) -> str:
    """The work's HTML, made in turn with the API's requests, or else its error."""
    try:
        return context.run(partial(work, context, *values))
    except HeatcountError as error:
        return context.alert(error, *(value for value in values if isinstance(value, str) and os.sep in value))


def _wire_aligning(context: Context, button: gr.Button, inputs: list[Any], shown: gr.HTML) -> None:
    rgb, thermal, alignment, thermal_range = inputs
    fault = gr.Textbox(visible="hidden")

    def find(*values: Any) -> tuple[Any, str]:
        try:
            return context.run(partial(count_views.find_alignment, context, *values)), ""
        except HeatcountError as error:
            return gr.skip(), context.message(error, *values[:2])

    found = button.click(find, [rgb, thermal, thermal_range], [alignment, fault], show_progress="minimal")
    found.success(None, fault, js="(fault) => heatcount.countUnless(fault)")
    comparison = partial(_answered, context, count_views.before_and_after)
    shown_while_current(comparison, inputs, shown, [component.change for component in inputs])


def _wire_drawing(context: Context, button: gr.Button, inputs: list[Any]) -> None:
    """The editor runs in the browser. It gets a picture and the regions, and hands back GeoJSON."""
    task = gr.Textbox(visible="hidden")
    drawn = gr.Textbox(visible="hidden")
    keep = gr.Button(elem_id="keep-regions", elem_classes="hc-unseen")

    def prepare(*values: Any) -> str:
        try:
            return json.dumps(context.run(partial(count_views.drawing_task, context, *values)))
        except HeatcountError as error:
            return json.dumps({"fault": context.message(error, *values[:3])})

    def save(text: str) -> str | None:
        return context.workspace.save({"regions.geojson": text.encode()})[0] if text else None

    button.click(prepare, inputs, task, show_progress="hidden").success(
        None, task, js="(task) => heatcount.drawRegions(task)"
    )
    keep.click(save, drawn, inputs[2], js="() => heatcount.drawn").success(None, js=_PRESS_COUNT)
