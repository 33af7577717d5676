"""Joining the limits that were set on the page with later changes to the site file's."""

from typing import Any

Rule = dict[str, Any]
"""An `AlertRule`'s JSON, with its region's id."""


def merged_limits(on_page: list[Rule], in_file_before: list[Rule], in_file: list[Rule]) -> list[Rule]:
    """The page's limits stay, except those that the file has changed since. The file's come first.

    >>> def limits(*levels):
    ...     return [{"region": None, "unit": "people", "above": above} for above in levels]
    >>> merged = merged_limits(on_page=limits(7, 45), in_file_before=limits(40), in_file=limits(50))
    >>> [rule["above"] for rule in merged]
    [50, 7]
    """
    if in_file == in_file_before:
        return on_page
    own = [rule for rule in on_page if rule not in in_file_before]
    for old, new in _edits([rule for rule in in_file_before if rule not in on_page], own):
        if old not in in_file:
            own.remove(new)
    from_file = [rule for rule in in_file if rule in on_page or rule not in in_file_before]
    taken = {(_place(rule), rule["above"]) for rule in from_file}
    return from_file + [rule for rule in own if (_place(rule), rule["above"]) not in taken]


def _edits(gone: list[Rule], own: list[Rule]) -> list[tuple[Rule, Rule]]:
    """Which of the page's `own` limits each that is `gone` from it has become: the nearest in the same place."""
    candidates = [(old, new) for old in gone for new in own if _place(old) == _place(new)]
    edits: list[tuple[Rule, Rule]] = []
    for old, new in sorted(candidates, key=lambda edit: abs(edit[0]["above"] - edit[1]["above"])):
        if all(old is not before and new is not after for before, after in edits):
            edits.append((old, new))
    return edits


def _place(rule: Rule) -> tuple[str | None, str]:
    return rule["region"], rule["unit"]
