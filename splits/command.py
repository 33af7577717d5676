"""`heatcount split`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from heatcount.commands.options import DataArgument, JsonFlag, print_warnings
from heatcount.commands.outputs import check_outputs
from heatcount.console import print_json, print_text
from heatcount.data import benchmark_order, open_dataset
from heatcount.files import write_text
from heatcount.splits import check_published, fingerprint, parse_ratio, split_by_ratio


def split(
    data: DataArgument,
    labeled: Annotated[str, Option(help="The share of training images that keep their labels, like 5%.")],
    out: Annotated[Path | None, Option(help="Write the labelled list, in the published lists' form.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Divide the training images into labelled and unlabelled, as the RGB-T benchmark does."""
    dataset = open_dataset(data)
    ratio = parse_ratio(labeled)
    check_outputs({"--out": out}, dataset.files())
    print_warnings(dataset.warnings())
    division = split_by_ratio(dataset, ratio)
    ids = [sample.id for sample in division.labeled]
    published = check_published(dataset, ratio, division)
    if out:
        write_text(out, "".join(f"{benchmark_order(name)}\n" for name in ids))
    if as_json:
        print_json(
            {
                "labeled": ids,
                "unlabeled": [sample.id for sample in division.unlabeled],
                "missing_labels": division.missing_labels,
                "fingerprint": fingerprint(ids),
                "published": asdict(published),
            }
        )
        return
    print_text(f"{len(ids)} labelled and {len(division.unlabeled)} unlabelled; fingerprint {fingerprint(ids)}.")
    if division.missing_labels:
        print_text(f"{len(division.missing_labels)} of the chosen images have no label file, so they are unlabelled.")
    print_text(published.message)
    if out:
        print_text(f"Wrote the labelled list to {out}.")
    else:
        print_text("--out FILE or --json gives the list.")
