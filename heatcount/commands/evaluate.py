"""`heatcount evaluate`."""

from typing import Annotated

from typer import Option

from heatcount.commands.options import (
    AlignmentOption,
    DataArgument,
    DeviceOption,
    JsonFlag,
    MaxSideOption,
    ModelOption,
    PersonClassOption,
    RuntimeOption,
    ThermalRangeOption,
    print_warnings,
    with_person_class,
)
from heatcount.console import notify, print_json, print_table, print_text, tracked
from heatcount.data import open_dataset
from heatcount.imaging.reading import InputWarning
from heatcount.inference.counter import Counter
from heatcount.inference.intervals import describe_coverage
from heatcount.reporting.count_table import describe_model
from heatcount.scoring import evaluation
from heatcount.scoring.metrics import Protocol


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
    person_class: PersonClassOption = None,
) -> None:
    """Score a model on labelled images: GAME(0–3), RMSE, and how well its interval holds."""
    dataset = open_dataset(with_person_class(data, person_class))
    split = split or dataset.default_test_split()
    samples = dataset.split(split)
    counter = Counter(model, device=device, runtime=runtime).adjusted(alignment, thermal_range, max_side)
    dataset.check_labels(samples)
    result = evaluation.evaluate(counter, tracked(samples, "Counting"), modality=modality, protocol=protocol)
    if result.unlabeled:
        notify(f"Left out {result.unlabeled} of {len(samples)} samples, which have no label file.")
    described = evaluation.describe_evaluation(result, counter, dataset, split)
    print_warnings(InputWarning(**warning) for warning in described["warnings"])
    if as_json:
        print_json(described)
        return
    synthetic = " (synthetic)" if described["synthetic"] else ""
    print_text(
        f"{describe_model(counter.name, counter.sha256)} on {dataset.name}{synthetic}, {split}: "
        f"{len(result.scores)} samples with {result.mean_count:.1f} people on average ({counter.runtime.description})"
    )
    columns = [*(f"GAME({level})" for level in range(len(result.game))), "RMSE"]
    print_table(columns, [[f"{value:.2f}" for value in (*result.game, result.rmse)]])
    if result.interval_coverage is None or result.interval_width is None:
        notify("This model has no interval. `heatcount train` calibrates one on nine or more validation images.")
    else:
        print_text(describe_coverage(result.interval_coverage, result.interval_width))
