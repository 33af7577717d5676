from pathlib import Path

import pytest
import yaml

from heatcount import HeatcountError
from heatcount.training.config.resolve import resolve_settings
from heatcount.training.config.settings import merge, read_recipe, validate_settings
from heatcount.training.engine.optimization import learning_rate_at
from heatcount.training.recipes import shipped_recipes
from heatcount.training.runtimes.pytorch import fastest_precision, resolve_device
from heatcount.training.stages.runner import read_stages
from tests.support import QUICK, write

BENCHMARKED = ["bl", "iadm", "defnet", "mc3net", "cagnet", "bm", "midd", "cgfnet", "misfnet"]


def resolved(recipe, **flags):
    return resolve_settings(validate_settings(merge(read_recipe(recipe), {"data": "somewhere"} | flags)))


def test_flags_override_the_file_which_overrides_what_it_extends(cli, synthetic, tmp_path):
    write(tmp_path / "base.yaml", "seed: 3\ncrop: 128\nepochs: 9\nloss_options: {sigma: 2, region: 16}")
    recipe = write(
        tmp_path / "mine.yaml", "\ufeffextends: base.yaml\r\nlearning_rate: 2e-4\r\nloss_options: {sigma: 3}"
    )
    cli.ok("train", synthetic, "--config", recipe, *QUICK, "--steps", "1", "--out", tmp_path / "run")
    saved = yaml.safe_load((tmp_path / "run" / "settings.yaml").read_text())
    assert [saved[name] for name in ("seed", "crop", "steps", "epochs", "learning_rate")] == [3, 64, 1, None, 2e-4]
    assert (saved["loss_options"]["sigma"], saved["loss_options"]["region"]) == (3, 16)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", "line 2: this is not valid YAML .'seed' is set twice"),
        ("seed: 1\n\tcrop: 64", "line 2"),
        ("- seed", "not a recipe"),
        ("batch-size: 4", "batch-size: there is no such setting"),
        ("extends: mine.yaml", "extends itself"),
        ("extends: absent", "neither a file nor a shipped recipe"),
    ],
)
def test_a_faulty_recipe_says_where(tmp_path, text, message):
    with pytest.raises(HeatcountError, match=message):
        read_recipe(write(tmp_path / "mine.yaml", text))


def stated_runs(path):
    """The settings that a recipe's file states: for its one run, or for each of its training stages."""
    recipe = yaml.safe_load(path.read_text(encoding="utf-8"))
    runs = recipe["stages"].values() if "stages" in recipe else [recipe]
    return [run for run in runs if run.pop("kind", "train") == "train"]


@pytest.mark.parametrize("name", [name for name, path in shipped_recipes().items() if stated_runs(path)])
def test_every_value_that_a_shipped_recipe_states_survives_resolving(name):
    path = shipped_recipes()[name]
    for stated in stated_runs(path):
        parent = stated.pop("extends", None)
        # The stage adds these to the run's data.
        stated.pop("more_data", None)
        if stated.get("init", "").startswith("${"):
            # An earlier stage's model exists only once that stage has run.
            del stated["init"]
        inherited = read_recipe(parent) if parent else {}
        values = merge(inherited, stated) if read_stages(path) else read_recipe(name)
        settings = resolve_settings(validate_settings(values)).model_dump(mode="json")
        for setting, wanted in stated.items():
            found = settings.get(setting)
            if setting in ("data", "unlabeled", "val"):
                for source, given in zip(found, wanted, strict=True):
                    options = dict(given) if isinstance(given, dict) else {"path": given}
                    assert Path(source["path"]).name == Path(options.pop("path")).name
                    assert source.items() >= options.items()
            elif isinstance(wanted, dict):
                # An option that is switched off is left out of the saved settings.
                switched_off = {option: 0 for option, value in wanted.items() if value == 0}
                assert merge(found, wanted) == switched_off | found, setting
            elif setting == "teacher":
                assert found == [wanted]
            elif (setting, wanted) == ("precision", "fastest"):
                assert found == fastest_precision(resolve_device("auto"))
            elif setting == "precision":
                assert found == str(wanted)
            else:
                assert found == wanted, setting


@pytest.mark.parametrize("arch", BENCHMARKED)
def test_reproduction_recipes_have_the_released_settings(arch):
    settings = resolved(f"benchmark-{arch}")
    assert (settings.arch, settings.batch_size, settings.crop) == (arch, 2 if arch == "defnet" else 1, 224)
    assert (settings.epochs, settings.learning_rate, settings.weight_decay) == (400, 5e-6, 1e-4)
    assert (settings.loss, settings.protocol, settings.method) == ("bayesian", "paper", "mean-teacher")
    assert settings.method_options.items() >= {"schedule": "released", "keep": "student", "decay": 0.999}.items()


@pytest.mark.parametrize("arch", ["irast", "dacount", "mtcp", "p3net"])
def test_recipes_of_the_gated_networks_share_the_encoder_and_keep_the_student(arch):
    settings = resolved(f"benchmark-{arch}")
    assert (settings.method, settings.loss, settings.protocol) == (arch, arch, "paper")
    assert (settings.arch_options["shared_encoder"], settings.method_options["keep"]) == (True, "student")


def test_the_rate_can_halve_at_equal_intervals():
    settings = resolved("benchmark-irast")
    assert [learning_rate_at(step, 120, settings) for step in (0, 29, 30, 119)] == [1e-6, 1e-6, 5e-7, 1.25e-7]


def test_the_labels_only_row_of_a_recipe_still_keeps_the_student():
    assert resolved("benchmark-bl", method="supervised").method_options["keep"] == "student"
