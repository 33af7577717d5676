"""`heatcount report`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from heatcount.commands.options import DeviceOption, JsonFlag
from heatcount.commands.plugins import PluginOption, load_plugins
from heatcount.console import notify, print_json, print_text
from heatcount.errors import needs_extra
from heatcount.scoring.metrics import Protocol


def report(
    sources: Annotated[
        list[str],
        Argument(metavar="RUN-or-GRID...", help="Folders of runs, benchmarks or reports, or shipped grids' names."),
    ],
    out: Annotated[Path, Option(help="The folder for the tables and figures.")],
    split: Annotated[Literal["test", "val"], Option(help="What to report.")] = "test",
    against: Annotated[
        str | None, Option(metavar="ROW", help="Test every row against this one.", show_default="its baseline")
    ] = None,
    data: Annotated[
        str | None, Option("--data", metavar="DATA", help="Score runs on this.", show_default="their own data")
    ] = None,
    protocol: Annotated[Protocol | None, Option(help="Of scoring runs.", show_default="each run's")] = None,
    device: DeviceOption = "auto",
    plugins: PluginOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a paper's tables and figures from runs and benchmarks."""
    with needs_extra("train", "A report"):
        from heatcount.training.paper import writing

    load_plugins(plugins)
    written = writing.report(sources, out, split=split, against=against, data=data, protocol=protocol, device=device)
    notify(f"Wrote to {out}: {', '.join(written.files)}.")
    if as_json:
        print_json(written.as_json())
    else:
        print_text(written.as_markdown().rstrip())
