"""`heatcount speed`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Exit, Option

from heatcount.bundled import BUNDLED_NAME
from heatcount.commands.options import JsonFlag, parse_size
from heatcount.console import notify, print_json, print_table, print_text
from heatcount.data.synthetic import synthetic_scene
from heatcount.errors import HeatcountError
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import encode_image
from heatcount.inference.hardware import cpu_name, gpu_name, permitted_cores
from heatcount.inference.runtimes import find_model
from heatcount.inference.runtimes.selection import choices_for
from heatcount.inference.timing import Workload, measure_apart


def speed(
    models: Annotated[list[str] | None, Argument(metavar="MODEL...", show_default="bundled")] = None,
    size: Annotated[str, Option(metavar="WxH", help="Of the synthetic JPEG pair that is counted.")] = "640x480",
    rgb: Annotated[Path | None, Option(help="Count your own visible image instead.")] = None,
    thermal: Annotated[Path | None, Option(help="Count your own thermal image instead.")] = None,
    batch: Annotated[
        list[int] | None, Option(min=1, max=256, help="A batch size; repeat for more.", show_default="1, 2, 4")
    ] = None,
    seconds: Annotated[float, Option(min=0, help="For each measurement.")] = 3,
    device: Annotated[str, Option(help="Only cpu, or only cuda.", show_default="all")] = "auto",
    runtime: Annotated[str, Option(help="Only this runtime.", show_default="all")] = "auto",
    threads: Annotated[int | None, Option(min=1, show_default="all cores")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Time models on every runtime that is present. Run it on a quiet machine."""
    paths = [find_model(model) for model in models or [BUNDLED_NAME]]
    trials = [(path, choice) for path in paths for choice in choices_for(path, device, runtime)]
    if rgb or thermal:
        width, height = Pair.read(rgb, thermal).size
        rgb_bytes = rgb.read_bytes() if rgb else None
        thermal_bytes = thermal.read_bytes() if thermal else None
    else:
        width, height = parse_size(size)
        scene = synthetic_scene(np.random.default_rng(0), width, height, people=40, night=False)
        rgb_bytes = encode_image(scene.rgb, ".jpg")
        thermal_bytes = encode_image(scene.thermal, ".jpg")
    work = Workload(rgb_bytes, thermal_bytes, batch or (1, 2, 4), seconds, threads)
    results = []
    failures = []
    for path, choice in trials:
        notify(f"Timing {path.name} with {choice.runtime} on {choice.device}…")
        try:
            results.append({"path": str(path)} | measure_apart(path, choice, work))
        except HeatcountError as error:
            notify(f"Error: {error}")
            failures.append({"path": str(path), "runtime": " ".join(choice), "error": str(error)})
    if results:
        hardware = {"cpu": cpu_name(), "cores": permitted_cores(), "threads": threads, "gpu": gpu_name()}
        report = {"hardware": hardware, "size": [width, height], "results": results, "failures": failures}
        if as_json:
            print_json(report)
        else:
            _print_tables(report)
    raise Exit(bool(failures))


def _print_tables(report: dict[str, Any]) -> None:
    hardware = report["hardware"]
    results = report["results"]
    threads = ""
    if hardware["threads"]:
        threads = f", {hardware['threads']} threads"
    print_text(f"{hardware['cpu']}, {hardware['cores']} cores{threads}; {hardware['gpu'] or 'no GPU'}")
    print_text("One {}×{} frame from encoded bytes to a count; each stage is a median.".format(*report["size"]))
    for model in dict.fromkeys(result["path"] for result in results):
        runs = [result for result in results if result["path"] == model]
        columns = [_column(result) for result in runs]
        print_text("")
        print_table(
            [f"{runs[0]['model']} ({runs[0]['precision']})", *(result["runtime"] for result in runs)],
            [[row, *(column.get(row, "") for column in columns)] for row in max(columns, key=len)],
        )


def _column(result: dict[str, Any]) -> dict[str, str]:
    column = {f"latency {name}": f"{spent:.1f} ms" for name, spent in result["latency_ms"].items()}
    column |= {stage: f"{spent:.1f} ms" for stage, spent in result["stages_ms"].items()}
    column |= {"outside the network": f"{result['outside_network']:.1%}", "loading": f"{result['load_seconds']:.2f} s"}
    column["peak memory"] = _megabytes(result["peak_memory_mb"])
    for each in result["throughput"]:
        rate = f"{each['pairs_per_second']:.1f} pairs/s, {_megabytes(each['peak_memory_mb'])}"
        column[f"network alone, batch {each['batch']}"] = rate
    if result["gpu_memory_mb"] is not None:
        column["GPU memory"] = _megabytes(result["gpu_memory_mb"])
    return column


def _megabytes(value: float | None) -> str:
    return "memory unknown" if value is None else f"{value:.0f} MB"
