"""The benchmark's division of a training set into labelled and unlabelled images."""

from heatcount.splits.protocol import Split, choose_labeled, parse_ratio, split_by_list, split_by_ratio
from heatcount.splits.published import PublishedCheck, check_published, fingerprint

__all__ = [
    "PublishedCheck",
    "Split",
    "check_published",
    "choose_labeled",
    "fingerprint",
    "parse_ratio",
    "split_by_list",
    "split_by_ratio",
]
