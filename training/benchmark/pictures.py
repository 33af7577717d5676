"""A benchmark's plot of error against label ratio, and its sheets of density maps."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from heatcount.files import atomic_path
from heatcount.training.benchmark.summary import Line

_MARKERS = "osD^v<>P"
_PANEL_INCHES = 2.6


def plot_errors(lines: Sequence[Line], split: str, path: Path) -> None:
    """GAME(0) against the label ratio, in a panel for each data set."""
    datasets = list(dict.fromkeys(line.dataset for line in lines))
    rows = list(dict.fromkeys(line.row for line in lines))
    figure = Figure((2.5 + 4.5 * len(datasets), max(4.5, 0.25 * len(rows))), layout="constrained")
    legend = {}
    colours = colormaps["tab10" if len(rows) <= 10 else "tab20"]
    for dataset, axes in zip(datasets, figure.subplots(1, len(datasets), squeeze=False)[0], strict=True):
        own = sorted((line for line in lines if line.dataset == dataset), key=_percent)
        for number, row in enumerate(rows):
            if curve := [line for line in own if line.row == row]:
                legend[row] = axes.errorbar(
                    [_percent(line) for line in curve],
                    [line.means[0] for line in curve],
                    [(line.deviations or [np.nan])[0] for line in curve],
                    color=colours(number % colours.N),
                    marker=_MARKERS[number % len(_MARKERS)],
                    capsize=3,
                )
        axes.set(title=f"{dataset}, {split}", xlabel="Labelled images", ylabel="GAME(0)", xscale="log")
        axes.set_xticks([_percent(line) for line in own], [line.labeled for line in own])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.legend(list(legend.values()), list(legend), loc="outside right upper")
    _save(figure, path)


def draw_sheet(examples: Mapping[str, Mapping[str, np.ndarray]], title: str, path: Path) -> None:
    """Write the `sheet_figure`."""
    _save(sheet_figure(examples, title), path)


def sheet_figure(examples: Mapping[str, Mapping[str, np.ndarray]], title: str) -> Figure:
    """A column for each image: its labels on top, then every row's map on one colour scale."""
    first = next(iter(examples.values()))
    columns = len(first["ids"])
    height, width = first["image0"].shape[:2]
    row_inches = _PANEL_INCHES * min(height / width, 2) + 0.3
    figure = Figure((_PANEL_INCHES * columns, row_inches * (len(examples) + 1) + 0.4), layout="constrained")
    figure.suptitle(plain_text(title))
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
            axes.set_title(f"{plain_text(row)}: {density.mean():.1f}", fontsize=9)
        for axes in column:
            axes.set_axis_off()
    return figure


def plain_text(text: str) -> str:
    """A user's name for something, which matplotlib must not read as a formula."""
    return text.replace("$", r"\$")


def _percent(line: Line) -> float:
    return float(line.labeled.removesuffix("%"))


def _save(figure: Figure, path: Path) -> None:
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=110)
