"""The one answer to "is this the same work?", for whatever goes on from a stored result or reuses it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heatcount.errors import HeatcountError
from heatcount.files import check_format_version, read_text, write_json

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Work:
    """Everything that determines a result, as JSON values under the names that the user knows.

    Give what the settings resolved to, and a file's hash in place of its name. Leave out what only changes the speed.

    >>> Work({"--model": "ab12", "loss": {"sigma": 4}}).differences({"--model": "ab12", "loss": {"sigma": 8}})
    ['loss.sigma']
    """

    settings: Mapping[str, Any]
    assumed: Mapping[str, Any] = field(default_factory=dict)
    """By dotted name: the value in force before a setting existed, where that was not None."""

    def differences(self, stored: Mapping[str, Any]) -> list[str]:
        """The dotted names of the settings that differ from the `stored` ones. An absent setting is None."""
        return list(self.changes(stored))

    def changes(self, stored: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
        """The `differences`, each with its stored value and its present one."""
        now = flattened(self.settings)
        before = flattened(self.assumed) | flattened(stored)
        both = {name: (before.get(name), now.get(name)) for name in now | before}
        return {name: (old, new) for name, (old, new) in both.items() if old != new}

    def check_same(self, stored: Mapping[str, Any], result: Path, fix: str) -> None:
        """Refuse to go on with a `result` that other work made. `fix` is a sentence that says what to do."""
        if changed := self.differences(stored):
            raise HeatcountError(f"{result} was begun with another {' and '.join(changed)}. {fix}")

    def save(self, path: Path) -> None:
        """Do this only once the earlier result is gone, or the record would vouch for it."""
        write_json(path, {"format_version": FORMAT_VERSION, "settings": dict(self.settings)})


def stored_settings(path: Path) -> dict[str, Any] | None:
    """What `Work.save` wrote, or None if there is no such file."""
    if not path.exists():
        return None
    try:
        record = json.loads(read_text(path))
        check_format_version(record["format_version"], FORMAT_VERSION, path)
        return dict(record["settings"])
    except (ValueError, KeyError, TypeError) as error:
        raise HeatcountError(f"{path} is damaged. Remove it.") from error


def flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings, under dotted names."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{name}.")
        else:
            # Through JSON, a tuple equals the list that it is stored as.
            flat[f"{prefix}{name}"] = json.loads(json.dumps(value))
    return flat
