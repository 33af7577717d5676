"""What must be the same for a run over a folder or a recording to go on from an earlier one."""

from typing import Any

from pydantic_core import to_json

from heatcount.inference.counter import Counter
from heatcount.inference.regions import Region, regions_as_json


def counting_settings(counter: Counter, regions: list[Region] | None) -> dict[str, Any]:
    """What decides a count besides its images, by flag."""
    settings: dict[str, Any] = {"--model": counter.sha256, "--regions": [regions_as_json(regions)] if regions else None}
    for name, value in vars(counter.camera_settings).items():
        if value:
            # As text, so that a difference is named by its flag, and not by a part of its file.
            settings[f"--{name.replace('_', '-')}"] = to_json(value).decode()
    return settings
