"""Every architecture by name. Free of torch, so that names can be listed without it."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from heatcount.errors import unknown_choice

if TYPE_CHECKING:
    from heatcount.training.models.network import Network

ARCHITECTURES = {
    "lite": "lite:Lite",
    "bl": "bl:Bl",
    "iadm": "iadm:Iadm",
    "defnet": "defnet:Defnet",
    "mc3net": "mc3net:Mc3net",
    "cagnet": "cagnet:Cagnet",
    "bm": "bm:Bm",
    "midd": "midd:Midd",
    "cgfnet": "cgfnet:Cgfnet",
    "misfnet": "misfnet:Misfnet",
    "irast": "irast:Irast",
    "dacount": "dacount:Dacount",
    "mtcp": "mtcp:Mtcp",
    "p3net": "p3net:P3net",
    "gpnet": "gpnet:Gpnet",
    "large": "large:Large",
}


def network_class(name: str) -> "type[Network]":
    if name not in ARCHITECTURES:
        raise unknown_choice("architecture", name, ARCHITECTURES)
    return resolve_name(f"{__package__}.{ARCHITECTURES[name]}")
