"""`heatcount evaluate`."""

from typing import Annotated

from typer import Option

from heatcount import evaluation
from heatcount.commands.options import (
    AlignmentOption,
    DataArgument,
    DeviceOption,
    JsonFlag,
    MaxSideOption,
    ModelOption,
    RuntimeOption,
    ThermalRangeOption,
)
from heatcount.console import notify, print_json, print_table, print_text, tracked
from heatcount.counter import Counter
from heatcount.data import open_dataset
from heatcount.intervals import describe_coverage
from heatcount.metrics import Protocol


def evaluate(
    data: DataArgument,
    split: Annotated[str | None, Option(help="train, val or test.", show_default="test, or the only one")] = None,
    model: ModelOption = None,
    modality: Annotated[evaluation.ModalityChoice, Option(help="Which images the model gets.")] = "both",
    protocol: Annotated[Protocol, Option(help="'paper' follows the RGB-T benchmark's arithmetic.")] = "exact",
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
    runtime: RuntimeOption = "auto",
    alignment: AlignmentOption = None,
    thermal_range: ThermalRangeOption = None,
    max_side: MaxSideOption = None,
) -> None:
    """Score a model on labelled images: GAME(0–3), RMSE, and how well its interval holds."""
    dataset = open_dataset(data)
    split = split or dataset.default_test_split()
    samples = dataset.split(split)
    counter = Counter(model, device=device, runtime=runtime).adjusted(alignment, thermal_range, max_side)
    dataset.check_labels(samples)
    result = evaluation.evaluate(counter, tracked(samples, "Counting"), modality=modality, protocol=protocol)
    if result.unlabeled:
        notify(f"Left out {result.unlabeled} of {len(samples)} samples, which have no label file.")
    if dataset.orphan_labels:
        notify(f"{len(dataset.orphan_labels)} labels have no image; the first is {dataset.orphan_labels[0]}.")
    described = evaluation.describe_evaluation(result, counter, dataset, split)
    if as_json:
        print_json(described)
        return
    print_text(
        f"{counter.name} on {dataset.name}{' (synthetic)' if described['synthetic'] else ''}, {split}: "
        f"{len(result.scores)} samples with {result.mean_count:.1f} people on average ({counter.runtime.description})"
    )
    columns = [*(f"GAME({level})" for level in range(len(result.game))), "RMSE"]
    print_table(columns, [[f"{value:.2f}" for value in (*result.game, result.rmse)]])
    if result.interval_coverage is None or result.interval_width is None:
        notify("This model has no interval. `heatcount train` calibrates one on nine or more validation images.")
    else:
        print_text(describe_coverage(result.interval_coverage, result.interval_width))
