"""Running a recipe's stages in order. A finished stage is kept for as long as its settings stay the same."""

import json
import re
from importlib.metadata import entry_points
from pathlib import Path
from string import Template
from typing import Any

from pydantic import ValidationError

from heatcount.console import notify
from heatcount.errors import HeatcountError, invalid_fields, unknown_choice
from heatcount.files import check_format_version, read_text, write_json
from heatcount.training.config.settings import parse_yaml
from heatcount.training.engine.same_run import in_words
from heatcount.training.recipes import find_recipe
from heatcount.training.stages.stage import Stage, StageContext

FORMAT_VERSION = 1

Stages = dict[str, dict[str, Any]]
"""Each stage's options by its name, in the order of running."""

_RECORD_NAME = "stage.json"
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def read_stages(recipe: str | Path) -> Stages:
    """A recipe's `stages`, after those of the recipe that its `after` names. Empty for a recipe of one run."""
    path = find_recipe(recipe)
    stages = _own_stages(path)
    if stages and (earlier := _values(path).get("after")):
        return _own_stages(find_recipe(earlier, path.parent)) | stages
    return stages


def run_stages(stages: Stages, out: Path, overrides: dict[str, Any], resume: bool) -> dict[str, Path]:
    """Each stage works in `out/<name>`. Returns what each made, by its name."""
    if not resume and any((out / name).exists() for name in stages):
        raise HeatcountError(f"{out} holds a run already. Continue it with --resume, or change --out.")
    # A mistake in the last stage should show now, not hours in.
    finished = {
        name: _finished_output(name, options, StageContext(out / name, overrides)) for name, options in stages.items()
    }
    outputs: dict[str, Path] = {}
    for name, options in stages.items():
        output = finished[name]
        if output is None:
            notify(f"Stage {len(outputs) + 1} of {len(stages)}: {name}")
            context = StageContext(out / name, overrides)
            settings = _build(name, options).settings(context)
            output = _build(name, _with_outputs(options, outputs)).run(context).relative_to(out).as_posix()
            done = {"format_version": FORMAT_VERSION, "options": options, "settings": settings, "output": output}
            write_json(context.folder / _RECORD_NAME, done)
        outputs[name] = out / output
    return outputs


def _values(path: Path) -> dict[str, Any]:
    values = parse_yaml(read_text(path), str(path))
    return values if isinstance(values, dict) else {}


def _own_stages(path: Path) -> Stages:
    values = _values(path)
    if "stages" not in values:
        return {}
    stages = values["stages"]
    if others := values.keys() - {"stages", "after"}:
        raise HeatcountError(f"{path} has stages, so {', '.join(map(str, others))} belongs inside one of them.")
    if not isinstance(stages, dict) or not stages or not all(isinstance(each, dict) for each in stages.values()):
        raise HeatcountError(f"{path}: write each stage as `name: {{kind: train, …}}` under `stages`.")
    for name in stages:
        if not _NAME.fullmatch(str(name)):
            raise HeatcountError(f"{path}: '{name}' cannot name a stage. Use letters, digits and _.")
    return stages


def _build(name: str, options: dict[str, Any]) -> Stage:
    kinds = entry_points(group="heatcount.stages")
    kind = options.get("kind", "train")
    if kind not in kinds.names:
        raise unknown_choice("kind of stage", kind, sorted(kinds.names))
    try:
        return kinds[kind].load().model_validate({key: value for key, value in options.items() if key != "kind"})
    except ValidationError as error:
        raise invalid_fields(f"The stage {name}", error) from error


def _with_outputs(value: Any, outputs: dict[str, Path]) -> Any:
    """Each `${name}` becomes what that stage made."""
    if isinstance(value, dict):
        return {key: _with_outputs(each, outputs) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_outputs(each, outputs) for each in value]
    if isinstance(value, str):
        return Template(value).safe_substitute(outputs)
    return value


def _finished_output(name: str, options: dict[str, Any], context: StageContext) -> str | None:
    """What the stage has made, or None if it has yet to. What other settings made is refused."""
    stage = _build(name, options)
    record = context.folder / _RECORD_NAME
    if not record.exists():
        return None
    done = json.loads(read_text(record))
    check_format_version(done["format_version"], FORMAT_VERSION, record)
    earlier = _build(name, done["options"])
    if type(earlier) is type(stage):
        changed = stage.changes(earlier, done.get("settings"), context)
    else:
        changed = {"kind": (done["options"].get("kind", "train"), options.get("kind", "train"))}
    if changed:
        raise HeatcountError(
            f"{context.folder} was made with other options: {in_words(changed)}. "
            "Restore them, remove that folder and the later stages' folders, or change --out."
        )
    return done["output"]
