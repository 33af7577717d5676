"""`heatcount corpus`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from heatcount.commands.options import JsonFlag
from heatcount.console import print_json, print_table, tracked
from heatcount.errors import HeatcountError
from heatcount.training.corpus.pictures import write_set
from heatcount.training.corpus.sets import SETS

_SPLITS = ("train", "val", "test")


def corpus(
    clones: Annotated[Path, Argument(help="The folder that holds a clone of each repository.")],
    out: Annotated[Path, Option(help="A new or empty folder.")],
    as_json: JsonFlag = False,
) -> None:
    """Lay out the public sets that train `base` and measure any model. It downloads nothing."""
    _check_clones(clones)
    if out.exists() and any(out.iterdir()):
        raise HeatcountError(f"{out} is not empty. Remove it, or change --out.")
    written = {}
    for name, public in SETS.items():
        pictures = list(public.read(clones / public.clone_name / public.folder))
        if not pictures:
            raise HeatcountError(f"{clones / public.clone_name} lacks {name}. Check out its commit {public.commit}.")
        written[name] = write_set(
            tracked(pictures, name), out / name, public.modality, public.size, public.longest_side
        )
    if as_json:
        print_json({"path": str(out), "sets": written})
    else:
        rows = ([name, *(counts.get(split, 0) for split in _SPLITS)] for name, counts in written.items())
        print_table(["set", *_SPLITS], rows)


def _check_clones(clones: Path) -> None:
    missing = {
        f"git clone https://github.com/{public.repository} && git -C {public.clone_name} checkout {public.commit}"
        for public in SETS.values()
        if not (clones / public.clone_name / public.folder).is_dir()
    }
    if missing:
        raise HeatcountError("\n".join([f"{clones} lacks some repositories. Run these there:", *sorted(missing)]))
