"""A report's figures. A method keeps its colour and marker in all of them."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from heatcount.training.paper.rows import Row, Table

_MARKERS = "osD^v<>P"
_PANEL_INCHES = 3.6
_THUMBNAIL_INCHES = 2.6
_DOTS_PER_INCH = 150
_LEGEND_INCHES = 2.2
_LEGEND_LINE_INCHES = 0.22
# Methods at one ratio stand this far apart on a log axis, so that their error bars do not hide each other.
_DODGE = 0.1
# Values that span this factor are easier to read on a log axis.
_WIDE_RANGE = 4


def draw_figures(tables: Sequence[Table]) -> dict[str, Figure]:
    """By file name, without a suffix. A figure for which no result has the data is left out."""
    figures = {"error-by-labels": error_by_labels(tables)}
    if costed := _blocks(tables, "macs"):
        figures["error-by-macs"] = _error_by_macs(costed, _styles(tables))
    if trained := _blocks(tables, "loss_curve"):
        figures["learning-curves"] = _learning_curves(trained, _styles(tables))
    return figures | map_sheets(tables)


def map_sheets(tables: Sequence[Table]) -> dict[str, Figure]:
    """By file name: the rows' density maps side by side, for each data set and ratio."""
    sheets = {}
    for title, rows in _blocks(tables, "examples").items():
        name = "maps-" + re.sub(r"[^\w.]+", "-", title.replace("% labels", " percent"))
        sheets[name] = _sheet({row.name: row.seeds[0].examples or {} for row in rows}, title)
    return sheets


def rendered(figure: Figure, file_format: str) -> bytes:
    """As `png` or `pdf`."""
    content = io.BytesIO()
    # Publishers' checks refuse matplotlib's default Type 3 fonts.
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(content, format=file_format, dpi=_DOTS_PER_INCH)
    return content.getvalue()


def _blocks(tables: Sequence[Table], needed: str) -> dict[str, list[Row]]:
    """By a title for each data set and ratio: the measured rows whose results have the field `needed`."""
    blocks = {}
    for table in tables:
        for labeled, block in table.blocks().items():
            if rows := [row for row in block if row.seeds and getattr(row.seeds[0], needed)]:
                labels = f"{labeled} labels" if block[0].competes else labeled
                blocks[f"{table.dataset}, {labels}"] = rows
    return blocks


def _styles(tables: Sequence[Table]) -> dict[str, dict[str, Any]]:
    names = list(dict.fromkeys(row.name for table in tables for row in table.rows))
    colours = colormaps["tab10" if len(names) <= 10 else "tab20"]
    styles = {}
    for number, name in enumerate(names):
        styles[name] = {"color": colours(number % colours.N), "marker": _MARKERS[number % len(_MARKERS)]}
    return styles


def _panels(rows: Sequence[Row], styles: dict[str, dict[str, Any]], across: int, down: int = 1) -> tuple[Figure, Any]:
    """A figure with a legend of these rows, and its `[down, across]` axes."""
    legend = {_plain_text(row.name): Line2D([], [], **styles[row.name]) for row in rows}
    if any(row.published for row in rows):
        legend["as published"] = Line2D([], [], color="grey", marker="o", markerfacecolor="none", linestyle=":")
    height = max(0.9 * _PANEL_INCHES * down, _LEGEND_LINE_INCHES * (len(legend) + 2))
    figure = Figure((_PANEL_INCHES * across + _LEGEND_INCHES, height), layout="constrained")
    if legend:
        figure.legend(list(legend.values()), list(legend), loc="outside right upper", frameon=False)
    panels = figure.subplots(down, across, squeeze=False)
    for axes in panels.flat:
        axes.grid(alpha=0.3)
    return figure, panels


def error_by_labels(tables: Sequence[Table]) -> Figure:
    """GAME(0) against the label ratio, in a panel for each data set. A row that does not compete has no ratio."""
    styles = _styles(tables)
    tables = [
        Table(each.dataset, [row for row in each.rows if row.competes and (row.seeds or row.published)])
        for each in tables
    ]
    figure, panels = _panels([row for table in tables for row in table.rows], styles, len(tables))
    for table, axes in zip(tables, panels[0], strict=True):
        blocks = table.blocks()
        curves: dict[tuple[str, bool], list[Row]] = {}
        for block in blocks.values():
            for row in block:
                curves.setdefault((row.name, bool(row.published)), []).append(row)
        for number, ((name, is_published), curve) in enumerate(curves.items()):
            shift = np.exp(_DODGE * (2 * (number + 0.5) / len(curves) - 1))
            style = styles[name]
            if is_published:
                style = style | {"markerfacecolor": "none", "linestyle": ":"}
            _plot_errors(axes, [row.share * shift for row in curve], curve, style)
        axes.set(title=_plain_text(table.dataset), xlabel="Labelled images", ylabel="GAME(0)", xscale="log")
        axes.set_xticks([block[0].share for block in blocks.values()], list(blocks))
        axes.minorticks_off()
        if not blocks:
            axes.text(0.5, 0.5, "No result has a known share of labels.", ha="center", transform=axes.transAxes)
    return figure


def _error_by_macs(blocks: dict[str, list[Row]], styles: dict[str, dict[str, Any]]) -> Figure:
    figure, panels = _panels([row for rows in blocks.values() for row in rows], styles, len(blocks))
    for (title, rows), axes in zip(blocks.items(), panels[0], strict=True):
        costs = [(row.seeds[0].macs or 0) / 1e9 for row in rows]
        for cost, row in zip(costs, rows, strict=True):
            _plot_errors(axes, [cost], [row], styles[row.name])
        axes.set(title=_plain_text(title), xlabel="GMACs for a 640×480 pair", ylabel="GAME(0)", xscale="log")
        axes.set_xlim(min(costs) / 2.5, max(costs) * 2.5)
        _plain_log_ticks(axes.xaxis, max(costs) / min(costs))
    return figure


def _plain_log_ticks(axis: Axis, largest_over_smallest: float) -> None:
    """0.5, 1, 2 and so on, in place of powers of ten."""
    steps_in_decade = (1, 2, 5) if largest_over_smallest < _WIDE_RANGE**3 else (1,)
    axis.set_major_locator(LogLocator(subs=steps_in_decade))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def _plot_errors(axes: Axes, positions: Sequence[float], rows: Sequence[Row], style: dict[str, Any]) -> None:
    """Each row's mean GAME(0), with a bar of one standard deviation."""
    means = np.array([row.means[0] for row in rows], dtype=float)
    deviations = np.array([row.deviations[0] for row in rows], dtype=float)
    axes.errorbar(positions, means, deviations, capsize=2, markersize=5, linewidth=1.2, **style)


def _learning_curves(blocks: dict[str, list[Row]], styles: dict[str, dict[str, Any]]) -> Figure:
    """A line for each seed: the loss on labelled crops above, and the validation error below."""
    all_rows = [row for rows in blocks.values() for row in rows]
    is_validated = any(seed.validation_curve for row in all_rows for seed in row.seeds)
    figure, panels = _panels(all_rows, styles, len(blocks), 1 + is_validated)
    for (title, rows), column in zip(blocks.items(), panels.T, strict=True):
        for row in rows:
            for seed in row.seeds:
                # A single point needs a marker to be seen.
                marker_size = 4 if len(seed.loss_curve) == 1 else 0
                column[0].plot(*_axes_of(seed.loss_curve), linewidth=0.8, markersize=marker_size, **styles[row.name])
                column[-1].plot(*_axes_of(seed.validation_curve), linewidth=0.8, markersize=4, **styles[row.name])
        column[0].set(title=_plain_text(title), ylabel="Loss on labelled crops")
        losses = [loss for row in rows for seed in row.seeds for _, loss in seed.loss_curve]
        if 0 < _WIDE_RANGE * min(losses) < max(losses):
            column[0].set_yscale("log")
            _plain_log_ticks(column[0].yaxis, max(losses) / min(losses))
        if is_validated:
            column[1].set(ylabel="Validation GAME(0)")
            column[1].sharex(column[0])
        column[-1].set(xlabel="Step")
        column[-1].xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def _axes_of(curve: Sequence[tuple[int, float]]) -> tuple[list[int], list[float]]:
    return [step for step, _ in curve], [value for _, value in curve]


def _sheet(examples: Mapping[str, Mapping[str, np.ndarray]], title: str) -> Figure:
    """A column for each image: its labels on top, then every row's map on one colour scale."""
    first = next(iter(examples.values()))
    columns = len(first["ids"])
    height, width = first["image0"].shape[:2]
    row_inches = _THUMBNAIL_INCHES * min(height / width, 2) + 0.3
    figure = Figure((_THUMBNAIL_INCHES * columns, row_inches * (len(examples) + 1) + 0.4), layout="constrained")
    figure.suptitle(_plain_text(title))
    for index, column in enumerate(figure.subplots(len(examples) + 1, columns, squeeze=False).T):
        image = first[f"image{index}"]
        points = first[f"points{index}"]
        frame = (0, image.shape[1], image.shape[0], 0)
        column[0].imshow(image, extent=frame)
        column[0].scatter(*(points.clip(0, 1) * image.shape[1::-1]).T, s=3, c="lime", linewidths=0)
        column[0].set_title(f"{first['ids'][index]}: {len(points)}", fontsize=9, parse_math=False)
        # For each unit of area, because networks differ in stride.
        maps = {row: arrays[f"density{index}"] * arrays[f"density{index}"].size for row, arrays in examples.items()}
        peak = max(1.0, *(float(np.percentile(density, 99.9)) for density in maps.values()))
        for axes, (row, density) in zip(column[1:], maps.items(), strict=True):
            axes.imshow(np.sqrt((density / peak).clip(0, 1)), cmap="inferno", vmin=0, vmax=1, extent=frame)
            axes.set_title(f"{_plain_text(row)}: {density.mean():.1f}", fontsize=9)
        for axes in column:
            axes.set_axis_off()
    return figure


def _plain_text(text: str) -> str:
    """A user's name for something, which matplotlib must not read as a formula."""
    return text.replace("$", r"\$")
