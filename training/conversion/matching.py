"""Which released form a state dict has, and each of its tensors under our name."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import torch
from torch import Tensor

from heatcount.errors import HeatcountError
from heatcount.training.conversion.forms import FORMS, Form
from heatcount.training.conversion.names import Rows
from heatcount.training.models.model import resolve_options
from heatcount.training.models.network import Network
from heatcount.training.models.registry import network_class

CONVERTIBLE = tuple(dict.fromkeys(form.architecture for form in FORMS))

# Batch norms' counters of steps, which older PyTorch did not save and counting never reads.
_COUNTER = ".num_batches_tracked"
_NAMED_FAULTS = 12


@dataclass
class Match:
    """A state dict held against one form. Faults name the authors' tensors."""

    form: Form
    network: Network
    """On the meta device: it has shapes and no values."""
    tensors: dict[str, Tensor] = field(default_factory=dict)
    """By our names."""
    dropped: list[str] = field(default_factory=list)
    """The authors' tensors that cannot affect the output."""
    faults: dict[str, str] = field(default_factory=dict)


def match_state_dict(theirs: Mapping[str, Tensor], architecture: str | None, path: Path) -> Match:
    """The form that fits whole. Without `architecture`, any form may. `path` is for messages."""
    if architecture not in (None, *CONVERTIBLE):
        raise HeatcountError(f"Only the authors' checkpoints of {', '.join(CONVERTIBLE)} convert, not {architecture}.")
    recognised = _recognise(theirs)
    if architecture is None and recognised is None:
        found = ", ".join(list(_top_modules(theirs))[:_NAMED_FAULTS])
        raise HeatcountError(
            f"{path} is none of the networks that convert ({', '.join(CONVERTIBLE)}). Its modules are: {found}. "
            "Give --arch to see which tensors differ."
        )
    matches = [_match(form, theirs) for form in FORMS if form.architecture == (architecture or recognised)]
    best = min(matches, key=lambda match: len(match.faults))
    if not best.faults:
        return best
    lines = [f"  {name} {fault}" for name, fault in list(best.faults.items())[:_NAMED_FAULTS]]
    if len(best.faults) > _NAMED_FAULTS:
        lines.append(f"  and {len(best.faults) - _NAMED_FAULTS} more")
    fix = "Use the file as its authors released it."
    if recognised not in (None, best.form.architecture):
        fix = f"It looks like {recognised}. Leave out --arch."
    raise HeatcountError("\n".join([f"{path} does not fit {best.form.description}:", *lines, fix]))


def _recognise(theirs: Collection[str]) -> str | None:
    """By the outermost modules, so that a file with a few wrong tensors is still told what they are."""
    found = set(_top_modules(theirs))
    likeness = {}
    for index, form in enumerate(FORMS):
        known = set(_top_modules([_as_rows(source).module for source in form.names.values()]))
        likeness[index] = len(found & known) / len(found | known)
    closest = max(likeness, key=likeness.__getitem__)
    if likeness[closest] < 0.5:
        return None
    return FORMS[closest].architecture


def _top_modules(names: Collection[str]) -> dict[str, None]:
    return dict.fromkeys(name.partition(".")[0] for name in names)


def _match(form: Form, theirs: Mapping[str, Tensor]) -> Match:
    with torch.device("meta"):
        network = network_class(form.architecture)(resolve_options(form.architecture, form.options), False)
    match = Match(form, network)
    wanted = set()
    for our_name, empty in network.state_dict().items():
        if our_name.endswith(_COUNTER):
            match.tensors[our_name] = torch.zeros((), dtype=empty.dtype)
            continue
        module = _longest_prefix(our_name, form.names)
        assert module is not None, our_name
        rows = _as_rows(form.names[module])
        their_name = rows.module + our_name.removeprefix(module)
        wanted.add(their_name)
        if fault := _fault(theirs.get(their_name), _their_shape(empty, rows, form)):
            match.faults[their_name] = fault
            continue
        block = theirs[their_name].detach().chunk(rows.blocks)[rows.block]
        match.tensors[our_name] = block.reshape(empty.shape).to(torch.float32, copy=True)
    for name in theirs:
        if name not in wanted:
            _account_for(name, theirs, wanted, match)
    return match


def _account_for(name: str, theirs: Mapping[str, Tensor], wanted: Collection[str], match: Match) -> None:
    """A tensor that our network does not take is idle, a second name, or a fault."""
    if name.endswith(_COUNTER) or any(fnmatchcase(name, pattern) for pattern in match.form.unused):
        match.dropped.append(name)
        return
    alias = _longest_prefix(name, match.form.aliases)
    first_name = alias and match.form.aliases[alias] + name.removeprefix(alias)
    if first_name is None or first_name not in wanted:
        match.faults[name] = "is extra: the network has no such tensor"
    elif first_name not in match.faults and not torch.equal(theirs[name], theirs[first_name]):
        match.faults[name] = f"differs from {first_name}, though both name the same tensor"


def _longest_prefix(name: str, modules: Collection[str]) -> str | None:
    while "." in name:
        name = name.rpartition(".")[0]
        if name in modules:
            return name
    return None


def _as_rows(source: str | Rows) -> Rows:
    if isinstance(source, Rows):
        return source
    return Rows(source, 0, 1)


def _their_shape(ours: Tensor, rows: Rows, form: Form) -> list[int]:
    shape = [ours.shape[0] * rows.blocks, *ours.shape[1:]]
    if form.linear_as_kernels and ours.ndim == 2:
        shape += [1, 1]
    return shape


def _fault(tensor: Tensor | None, shape: list[int]) -> str | None:
    if tensor is None:
        return "is missing"
    if list(tensor.shape) != shape:
        return f"has the shape {list(tensor.shape)}, and should have {shape}"
    if not tensor.is_floating_point() or not tensor.isfinite().all():
        return "holds values that are not finite floating-point numbers"
    return None
