"""Every released module path keeps working. This one table says where its names are now."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

MOVED: dict[str, tuple[str, ...]] = {
    "alignment": ("imaging.alignment", "imaging.pixels"),
    "batch": ("inference.batch", "reporting.count_table", "sources.folders"),
    "counter": ("inference.counter", "inference.result"),
    "density": ("inference.density",),
    "drawing": ("reporting.overlays",),
    "evaluation": ("scoring.evaluation",),
    "fitting": ("inference.input_size",),
    "hardware": ("inference.hardware",),
    "image_files": ("imaging.headers", "imaging.file_formats", "imaging.pixels"),
    "images": ("imaging.decoding", "imaging.reading", "imaging.pixels", "imaging.headers", "imaging.bit_depth"),
    "input_checks": ("imaging.input_checks",),
    "intervals": ("inference.intervals",),
    "metadata": ("inference.metadata",),
    "metrics": ("scoring.metrics",),
    "pairing": ("sources.pairing", "sources.folders"),
    "pairs": ("imaging.pair",),
    "plots": ("reporting.plots",),
    "positions": ("inference.points",),
    "radiometric": ("imaging.radiometric",),
    "recordings": ("sources.recording", "sources.videos", "sources.interface", "reporting.video_writer"),
    "regions": ("inference.regions",),
    "registration": ("imaging.alignment_search", "imaging.alignment_points"),
    "runtimes": ("inference.runtimes",),
    "runtimes.cuda_memory": ("inference.runtimes.cuda_memory",),
    "runtimes.interface": ("inference.runtimes.interface",),
    "runtimes.onnx": ("inference.runtimes.onnx",),
    "runtimes.openvino": ("inference.runtimes.openvino",),
    "runtimes.plan": ("inference.runtimes.plan",),
    "runtimes.selection": ("inference.runtimes.selection",),
    "runtimes.tensorrt": ("inference.runtimes.tensorrt",),
    "speed": ("inference.timing",),
    "spreadsheet": ("reporting.spreadsheets", "data.tables"),
    "thermal_scaling": ("imaging.thermal_scaling",),
    "tiling": ("inference.tiling",),
    "commands.options": ("commands.outputs",),
    "data.folders": ("sources.folders",),
    "data.label_tools": ("data.tool_labels", "data.marks", "data.tools.yolo"),
    "data.labels": (
        "data.layouts.rgbt_cc",
        "data.layouts.shanghaitech",
        "data.layouts.ucf_qnrf",
        "data.layouts.modality_folders",
        "data.tools.voc",
    ),
    "data.layouts": ("data.listing", "data.registry", "data.labels"),
    "data.tool_layouts": ("data.tool_labels",),
    "training.assembly": ("training.engine.assembly",),
    "training.batches": ("training.data.batches",),
    "training.cuda_runtime": ("training.runtimes.cuda",),
    "training.distillation": ("training.pretraining.bm_generator",),
    "training.distillation_targets": ("training.pretraining.bm_targets",),
    "training.loading": ("training.data.loading",),
    "training.loop": ("training.engine.loop",),
    "training.optimization": ("training.engine.optimization",),
    "training.replicas": ("training.engine.replicas",),
    "training.resolve": ("training.config.resolve",),
    "training.run_folder": ("training.engine.run_folder",),
    "training.run_log": ("training.engine.run_log",),
    "training.runtime": ("training.runtimes.pytorch",),
    "training.schedules": ("training.data.schedules",),
    "training.selection": ("training.data.selection",),
    "training.settings": ("training.config.settings",),
    "training.validation": ("training.engine.validation",),
}
"""Below `heatcount`: a released module, and the modules that hold what it held. It may still exist itself."""

_PACKAGE = "heatcount."


class _MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith(_PACKAGE) or name.removeprefix(_PACKAGE) not in MOVED:
            return None
        parent = name.rpartition(".")[0]
        remaining = PathFinder.find_spec(name, path)
        # A moved package's path is its new one, where each of its modules would be found and loaded a second time.
        in_moved_package = sys.modules[parent].__name__ != parent
        # A folder without an `__init__.py` is only the cache that an older version left.
        if remaining is None or remaining.loader is None or in_moved_package:
            return ModuleSpec(name, self)
        remaining.loader_state = remaining.loader
        remaining.loader = self
        return remaining

    def exec_module(self, module: ModuleType) -> None:
        homes = [_PACKAGE + home for home in MOVED[module.__name__.removeprefix(_PACKAGE)]]
        spec = module.__spec__
        assert spec is not None
        if spec.loader_state:
            spec.loader = spec.loader_state
            module.__loader__ = spec.loader_state
            spec.loader_state.exec_module(module)
        elif len(homes) == 1:
            # The very same module, so that setting one of its attributes still has its effect.
            sys.modules[module.__name__] = import_module(homes[0])
            return
        else:
            for home in reversed(homes):
                vars(module).update(
                    {name: value for name, value in vars(import_module(home)).items() if name[0] != "_"}
                )
        vars(module)["__getattr__"] = lambda name: _find(name, module.__name__, homes)


def _find(name: str, old_module: str, homes: list[str]) -> Any:
    if not name.startswith("__"):
        for home in homes:
            module = import_module(home)
            if name in vars(module):
                return getattr(module, name)
    raise AttributeError(f"module {old_module!r} has no attribute {name!r}")


def keep_old_paths_importable() -> None:
    """Called once, when `heatcount` is imported."""
    sys.meta_path.insert(0, _MovedModules())
