"""What the demo's tabs share. Everything that reaches the page as HTML is escaped here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, TypeVar

import gradio as gr
import numpy as np

from heatcount.app.workspace import KEEP_MINUTES, Workspace
from heatcount.errors import HeatcountError
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image
from heatcount.inference.counter import Counter
from heatcount.inference.regions import Region, read_regions
from heatcount.reporting.overlays import overlay_colours
from heatcount.serve.service import Service

Result = TypeVar("Result")
_SHOWN_SIDE = 1280


@dataclass(frozen=True)
class Context:
    service: Service
    workspace: Workspace
    max_body_mb: int

    def run(self, work: Callable[[], Result]) -> Result:
        """In the server's queue, in turn with the API's requests."""
        return self.service.queue.submit(work).result()

    def uploaded(self, path: str | None, megabytes: int | None = None) -> Path | None:
        if path is None:
            return None
        file, megabytes = Path(path), megabytes or self.max_body_mb
        if not file.is_file():
            raise HeatcountError(f"{file.name} has gone: uploads are kept for {KEEP_MINUTES} minutes. Upload it again.")
        if file.stat().st_size > megabytes * 10**6:
            raise HeatcountError(f"{file.name} is over the limit of {megabytes} MB. Send a smaller file.")
        return file

    def prepared(
        self, model: str, regions: str | None, alignment: str | None, thermal_range: str | None
    ) -> tuple[Counter, list[Region] | None]:
        """From the values of the page's settings, in their order."""
        counter = self.service.counter(model).adjusted(self.uploaded(alignment), (thermal_range or "").strip() or None)
        file = self.uploaded(regions)
        return counter, read_regions(file) if file else None

    def alert(self, error: HeatcountError, *paths: str | None) -> str:
        message = str(error)
        for path in filter(None, paths):
            message = message.replace(path, Path(path).name)
        return notice(message, "error")


def upload(label: str, height: int = 150, **details: Any) -> gr.File:
    """Never `gr.Image`, which would clip 16 bits and drop a radiometric file's raw frame."""
    widget = gr.File(label=label, height=height, **details)
    keep = widget.async_move_resource_to_block_cache

    async def refuse_addresses(path: str | Path | None) -> str | None:
        # Gradio would download it.
        if str(path).lower().startswith(("http://", "https://")):
            raise gr.Error("Upload the file itself. This server fetches nothing.", print_exception=False)
        return await keep(path)

    widget.async_move_resource_to_block_cache = refuse_addresses  # type: ignore[method-assign, assignment]
    return widget


def picture(label: str, **details: Any) -> gr.Image:
    return gr.Image(label=label, interactive=False, format="png", buttons=["fullscreen"], **details)


def fit_for_page(image: Image, side: int = _SHOWN_SIDE) -> Image:
    return Pair(image, None).fitted(side).frame


def notice(text: str, kind: str = "note") -> str:
    return f'<p class="hc-{kind}"{" role=alert" if kind == "error" else ""}>{escape(text)}</p>'


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def cells(tag: str, values: Sequence[object]) -> str:
        texts = (
            "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value) for value in values
        )
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    body = "".join(cells("td", row) for row in rows)
    return f'<div class="hc-table"><table><thead>{cells("th", columns)}</thead><tbody>{body}</tbody></table></div>'


def legend(peak: float, cell: float) -> str:
    """The overlay's colours go with the square root of the density."""
    colours = overlay_colours(np.linspace(0, 255, 16, dtype=np.uint8)[None])[0]
    stops = ", ".join("rgb({} {} {})".format(*colour) for colour in colours)
    ticks = "".join(f"<span>{peak * share**2:.2g}</span>" for share in (0, 0.5, 1))
    return (
        f'<div class="hc-legend"><div style="background: linear-gradient(90deg, {stops})"></div><div>{ticks}</div>'
        f"<p>People in a cell of {cell:.0f}×{cell:.0f} pixels</p></div>"
    )
