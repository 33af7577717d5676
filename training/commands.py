"""`heatcount train`, `heatcount slim` and `heatcount list`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from heatcount.commands.options import JsonFlag, PersonClassOption, with_person_class
from heatcount.commands.outputs import check_outputs
from heatcount.commands.plugins import PluginOption
from heatcount.console import notify, print_json, print_text
from heatcount.data import open_dataset
from heatcount.errors import HeatcountError, needs_extra
from heatcount.training.benchmark.shipped import shipped_grids
from heatcount.training.methods.registry import METHODS
from heatcount.training.models.registry import ARCHITECTURES
from heatcount.training.plugins import load_plugins
from heatcount.training.recipes import shipped_recipes


def train(
    out: Annotated[Path, Option(help="The run's folder.")],
    data: Annotated[list[str] | None, Argument(help="Data sets to train on together.", metavar="DATA...")] = None,
    config: Annotated[str | None, Option(help="A YAML recipe, or a shipped one's name. Flags override it.")] = None,
    arch: Annotated[str | None, Option(help="The network.", show_default="lite")] = None,
    backbone: Annotated[str | None, Option(help="A timm backbone's name.")] = None,
    pretrained: Annotated[
        bool | None, Option(help="Download the backbone's weights.", show_default="pretrained")
    ] = None,
    backbone_weights: Annotated[Path | None, Option(help="A local copy of the backbone's timm weights.")] = None,
    init: Annotated[str | None, Option(help="Start from this checkpoint, run folder or 'bundled'.")] = None,
    method: Annotated[
        str | None, Option(help="The training method.", show_default="by the network and the data")
    ] = None,
    labeled: Annotated[str | None, Option(help="The share of labels to use, like 10%.", show_default="100%")] = None,
    labeled_list: Annotated[Path | None, Option(help="A file naming the labelled images, one on a line.")] = None,
    unlabeled: Annotated[list[str] | None, Option(help="A folder of more images; its labels are not read.")] = None,
    val: Annotated[list[str] | None, Option(help="Choose the checkpoint on this data.")] = None,
    steps: Annotated[int | None, Option(help="Updates to make.", show_default="2000")] = None,
    epochs: Annotated[int | None, Option(help="The length in epochs, in place of --steps.")] = None,
    batch_size: Annotated[int | None, Option(help="Crops for each stream and process.", show_default="8")] = None,
    crop: Annotated[int | None, Option(help="The side of a training crop.", show_default="256")] = None,
    learning_rate: Annotated[float | None, Option(show_default="the architecture's")] = None,
    loss: Annotated[str | None, Option(help="poisson, bayesian or l2.", show_default="the architecture's")] = None,
    protocol: Annotated[str | None, Option(help="Of validation: exact or paper.", show_default="exact")] = None,
    seed: Annotated[int | None, Option(show_default="0")] = None,
    device: Annotated[str | None, Option(help="auto, cpu or cuda.", show_default="auto")] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any other setting, like method_options.decay=0.9."),
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Continue the run in --out, or start it if there is none.")
    ] = False,
    as_json: JsonFlag = False,
    teacher: Annotated[
        list[str] | None,
        Option(help="A model for distill to learn from. Several are averaged.", show_default="trained by the run"),
    ] = None,
    person_class: PersonClassOption = None,
    plugins: PluginOption = None,
) -> None:
    """Train a counter from all of the labels, or from a few and unlabelled images."""
    with needs_extra("train", "Training"):
        from heatcount.training.api import train_with
        from heatcount.training.config.settings import parse_assignments
        from heatcount.training.engine import replicas

    load_plugins(plugins or ())
    arch_options = {"backbone": backbone} if backbone else None
    flags: dict[str, Any] = {
        "data": [with_person_class(each, person_class) for each in data or ()] or None,
        "arch": arch,
        "arch_options": arch_options,
        "pretrained": pretrained,
        "backbone_weights": backbone_weights,
        "init": init,
        "method": method,
        "teacher": teacher or None,
        "labeled": labeled,
        "labeled_list": labeled_list,
        "unlabeled": unlabeled or None,
        "val": [with_person_class(each, person_class) for each in val or ()] or None,
        "steps": steps,
        "epochs": epochs,
        "batch_size": batch_size,
        "crop": crop,
        "learning_rate": learning_rate,
        "loss": loss,
        "protocol": protocol,
        "seed": seed,
        "device": device,
    }
    flags = {name: value for name, value in flags.items() if value is not None}
    summary = train_with(out, config, [flags, parse_assignments(assignments or [])], resume).summary
    if not replicas.is_first():
        return
    if as_json:
        print_json(summary)
    elif "stages" in summary:
        print_text(f"The last stage made {summary['model']}")
        return
    elif summary["best"] and summary["best"]["step"] == 0:
        print_text(f"Kept the starting model, which no later step beat on validation: {summary['model']}")
    elif summary["best"]:
        print_text(f"Kept step {summary['best']['step']}, the best on validation: {summary['model']}")
    else:
        print_text(f"There is no validation data, so the last step was kept: {summary['model']}")
    if not as_json and not (summary["best"] or {}).get("interval"):
        notify("Its counts have no interval, which takes nine or more labelled validation images.")


def slim(
    model: Annotated[str, Argument(help="A `lite` checkpoint or run folder.")],
    data: Annotated[list[str], Argument(help="Images like those it learnt from.", metavar="DATA...")],
    out: Annotated[Path, Option(help="The .safetensors file to write.")],
    steps: Annotated[int, Option(min=10, max=10_000, help="Of fitting the first layers.")] = 1000,
) -> None:
    """Halve a trained lite's arithmetic, or trim a slim one. Then win its accuracy back with train --init."""
    with needs_extra("train", "Slimming"):
        from heatcount.training.checkpoint import find_checkpoint, load_checkpoint, save_checkpoint
        from heatcount.training.slimming import slimmed

    if out.suffix.lower() != ".safetensors" or out.resolve() == find_checkpoint(model).resolve():
        raise HeatcountError(f"--out {out} must end in .safetensors, and be another file than the model.")
    check_outputs({"--out": out}, [find_checkpoint(model)], writes_model=True)
    original = load_checkpoint(model)
    training_sets = [open_dataset(source).training() for source in data]
    save_checkpoint(slimmed(original, training_sets, steps), out)
    print_text(f"Wrote {out}. Train it again before it counts: heatcount train DATA --init {out} --out DIR")


def list_choices(as_json: JsonFlag = False, plugins: PluginOption = None) -> None:
    """List the architectures, training methods, and shipped recipes and grids."""
    load_plugins(plugins or ())
    choices = {
        "architectures": list(ARCHITECTURES),
        "methods": list(METHODS),
        "recipes": list(shipped_recipes()),
        "grids": list(shipped_grids()),
    }
    if as_json:
        print_json(choices)
    else:
        print_text("\n".join(f"{kind.capitalize()}: {', '.join(names)}" for kind, names in choices.items()))
