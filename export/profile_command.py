"""`heatcount profile`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from heatcount.bundled import BUNDLED_NAME
from heatcount.commands.options import JsonFlag, parse_size
from heatcount.commands.plugins import PluginOption
from heatcount.console import notify, print_json, print_table, print_text, tracked
from heatcount.errors import HeatcountError, needs_extra, unknown_choice
from heatcount.export.published_complexity import TABLE_3
from heatcount.inference.runtimes import find_model, open_runtime
from heatcount.training.models.registry import ARCHITECTURES
from heatcount.training.plugins import load_plugins

_PUBLISHED_SIZE = (640, 480)
_UNITS = "A MAC is one multiply-add. FLOPs are two for each MAC, plus norms, resizing, pooling and element-wise work."


def profile(
    target: Annotated[str | None, Argument(help="An architecture, or a model file.", show_default="bundled")] = None,
    size: Annotated[str, Option(help="The pair's width × height.")] = "640x480",
    backbone: Annotated[str | None, Option(help="Another backbone for the architecture.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Another option of the architecture.")
    ] = None,
    depth: Annotated[int, Option(min=1, help="How many levels of modules to break down.")] = 1,
    everything: Annotated[bool, Option("--all", help="Every architecture, beside the paper's Table 3.")] = False,
    as_json: JsonFlag = False,
    plugins: PluginOption = None,
) -> None:
    """Count a network's parameters, MACs and FLOPs."""
    with needs_extra("train", "Profiling"):
        from heatcount.export.complexity import measure
        from heatcount.training.config.settings import parse_assignments
        from heatcount.training.models.model import build_model

    load_plugins(plugins or ())
    sides = parse_size(size)
    changes = parse_assignments(assignments or [])
    if backbone:
        changes = changes | {"backbone": backbone}

    def report(architecture: str, options: dict[str, Any]) -> dict[str, Any]:
        model = build_model(architecture, options)
        complexity = measure(model, sides, depth)
        if complexity.uncounted:
            notify(f"Warning: {architecture} has operators that were not counted: {', '.join(complexity.uncounted)}.")
        return {
            "architecture": architecture,
            "options": model.metadata.options,
            "size": sides,
            **asdict(complexity.total),
            "modules": {name: asdict(cost) for name, cost in complexity.modules.items()},
            "uncounted": complexity.uncounted,
        }

    if everything:
        if target or changes or sides != _PUBLISHED_SIZE:
            raise HeatcountError("--all compares default networks at the paper's 640x480. Leave out the other options.")
        reports = []
        for name in tracked(list(ARCHITECTURES), "Profiling"):
            published = TABLE_3[name]._asdict() if name in TABLE_3 else None
            reports.append(report(name, {}) | {"published": published})
        if as_json:
            print_json({"architectures": reports})
        else:
            _print_comparison(reports)
    else:
        architecture, options = _identify(target or BUNDLED_NAME)
        breakdown = report(architecture, options | changes)
        if as_json:
            print_json(breakdown)
        else:
            _print_breakdown(breakdown)


def _identify(target: str) -> tuple[str, dict[str, Any]]:
    from heatcount.training.checkpoint import check_plugin

    if target in ARCHITECTURES:
        return target, {}
    if target != BUNDLED_NAME and not Path(target).exists():
        raise unknown_choice("architecture or model file", target, ARCHITECTURES)
    metadata = open_runtime(find_model(target)).metadata
    check_plugin(metadata, target)
    return metadata.architecture, metadata.options


def _figures(cost: dict[str, Any]) -> list[str]:
    return [f"{cost['parameters'] / 1e6:.2f}", f"{cost['macs'] / 1e9:.2f}", f"{cost['flops'] / 1e9:.2f}"]


def _print_breakdown(report: dict[str, Any]) -> None:
    print_text(
        "{} on {}, one {}×{} pair".format(report["architecture"], report["options"]["backbone"], *report["size"])
    )
    rows = [[name, *_figures(cost)] for name, cost in [*report["modules"].items(), ("Total", report)]]
    print_table(("Module", "Parameters (M)", "MACs (G)", "FLOPs (G)"), rows)
    print_text(_UNITS)


def _print_comparison(reports: list[dict[str, Any]]) -> None:
    def published(name: str) -> list[str]:
        if name not in TABLE_3:
            return ["-", "-"]
        cost = TABLE_3[name]
        return [f"{cost.million_parameters:.2f}", f"{cost.gmacs:.2f}"]

    print_table(
        ("640×480", "Parameters (M)", "MACs (G)", "FLOPs (G)", "Table 3 (M)", "Table 3 (G)"),
        ([report["architecture"], *_figures(report), *published(report["architecture"])] for report in reports),
    )
    print_text(f'\n{_UNITS}\nTable 3\'s "FLOPs" are MACs, from two different profilers. Why its rows differ:')
    for name, cost in TABLE_3.items():
        print_text(f"\n{name}: {cost.reason}")
