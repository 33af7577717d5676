"""Every training method by name. Free of torch, so that names can be listed without it."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from heatcount.training.plugins import look_up

if TYPE_CHECKING:
    from heatcount.training.methods.method import Method

METHODS: "dict[str, str | type[Method]]" = {
    "supervised": "supervised:Supervised",
    "mean-teacher": "mean_teacher:MeanTeacher",
    "masked-teacher": "masked_teacher:MaskedTeacher",
    "distill": "distill:Distill",
    "distill-crops": "distill_crops:DistillCrops",
    "irast": "irast:IrastMethod",
    "dacount": "dacount:DacountMethod",
    "mtcp": "mtcp:MtcpMethod",
    "p3net": "p3net:P3netMethod",
    "gp": "gp:GpMethod",
    "ranking": "ranking:Ranking",
}
"""Ours are `module:Class` in this package, and plug-ins add their classes."""


def method_class(name: str) -> "type[Method]":
    """An unknown name is an error that lists the others."""
    entry = look_up("method", name, METHODS)
    if isinstance(entry, str):
        return resolve_name(f"{__package__}.{entry}")
    return entry
