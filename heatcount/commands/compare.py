"""`heatcount compare`."""

from typing import Annotated

from typer import Option

from heatcount.commands.options import (
    CameraFlags,
    DataArgument,
    DeviceOption,
    JsonFlag,
    PersonClassOption,
    RuntimeOption,
    ThreadsOption,
    print_warnings,
    with_camera_flags,
    with_person_class,
)
from heatcount.commands.plugins import PluginOption, load_plugins
from heatcount.console import notify, print_json, print_table, print_text, tracked
from heatcount.data import open_dataset
from heatcount.errors import HeatcountError
from heatcount.imaging.pixels import ModalityChoice
from heatcount.imaging.reading import InputWarning
from heatcount.inference.counter import Counter
from heatcount.reporting.count_table import describe_model
from heatcount.scoring.comparison import CONFIDENCE, compare_scores
from heatcount.scoring.evaluation import describe_evaluation, evaluate
from heatcount.scoring.metrics import GAME_LEVELS, Protocol


@with_camera_flags
def compare(
    data: DataArgument,
    model: Annotated[list[str], Option(help="A, then B. Given once, it is B, and A is the bundled model.")],
    split: Annotated[str | None, Option(help="train, val or test.", show_default="test, else val")] = None,
    modality: Annotated[ModalityChoice, Option(help="Which images the models get.")] = "both",
    protocol: Annotated[Protocol, Option(help="'paper' follows the RGB-T benchmark's arithmetic.")] = "exact",
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
    runtime: RuntimeOption = "auto",
    threads: ThreadsOption = None,
    person_class: PersonClassOption = None,
    plugins: PluginOption = None,
    *,
    camera_flags: CameraFlags,
) -> None:
    """Say whether model B counts better than model A, by a paired bootstrap over labelled images."""
    if len(model) > 2:
        raise HeatcountError(f"--model is given {len(model)} times. Give it twice: A, then B.")
    sources: list[str | None] = list(model)
    if len(sources) == 1:
        sources.insert(0, None)
    load_plugins(plugins)
    dataset = open_dataset(with_person_class(data, person_class))
    split = split or dataset.default_test_split()
    samples = dataset.split(split)
    dataset.check_labels(samples)
    counters = [
        Counter(source, device=device, runtime=runtime, threads=threads, **dict(camera_flags)) for source in sources
    ]

    results = []
    described = []
    for letter, counter in zip("AB", counters, strict=True):
        result = evaluate(counter, tracked(samples, f"Counting with {letter}"), modality=modality, protocol=protocol)
        results.append(result)
        described.append(describe_evaluation(result, counter, dataset, split))
    comparison = compare_scores(results[0].scores, results[1].scores)

    if results[0].unlabeled:
        notify(f"Left out {results[0].unlabeled} of {len(samples)} samples, which have no label file.")
    print_warnings(dict.fromkeys(InputWarning(**warning) for one in described for warning in one["warnings"]))
    if as_json:
        print_json({"models": described} | comparison.as_json())
        return
    rows = []
    for letter, counter, result in zip("AB", counters, results, strict=True):
        errors = [f"{value:.2f}" for value in (*result.game, result.rmse)]
        rows.append([letter, describe_model(counter.name, counter.sha256), *errors])
    print_table(["", "Model", *(f"GAME({level})" for level in range(GAME_LEVELS)), "RMSE"], rows)
    low, high = comparison.interval
    print_text(
        f"B − A in GAME(0) on {comparison.images} images of {dataset.name}, {split}: {comparison.difference:+.2f} "
        f"({CONFIDENCE:.0%} interval {low:+.2f} to {high:+.2f})"
    )
    print_text(comparison.message)
