"""Every training method by name. Free of torch, so that names can be listed without it."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from heatcount.errors import unknown_choice

if TYPE_CHECKING:
    from heatcount.training.methods.method import Method

METHODS = {
    "supervised": "supervised:Supervised",
    "mean-teacher": "mean_teacher:MeanTeacher",
    "masked-teacher": "masked_teacher:MaskedTeacher",
    "distill": "distill:Distill",
    "irast": "irast:IrastMethod",
    "dacount": "dacount:DacountMethod",
    "mtcp": "mtcp:MtcpMethod",
    "p3net": "p3net:P3netMethod",
    "gp": "gp:GpMethod",
    "ranking": "ranking:Ranking",
}


def method_class(name: str) -> "type[Method]":
    if name not in METHODS:
        raise unknown_choice("method", name, METHODS)
    return resolve_name(f"{__package__}.{METHODS[name]}")
