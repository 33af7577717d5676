"""Every architecture by name. Free of torch, so that names can be listed without it."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from heatcount.training.plugins import look_up

if TYPE_CHECKING:
    from heatcount.training.models.network import Network

ARCHITECTURES: "dict[str, str | type[Network]]" = {
    "base": "base:Base",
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
"""Ours are `module:Class` in this package, and plug-ins add their classes."""


def network_class(name: str) -> "type[Network]":
    """An unknown name is an error that lists the others."""
    entry = look_up("architecture", name, ARCHITECTURES)
    if isinstance(entry, str):
        return resolve_name(f"{__package__}.{entry}")
    return entry
