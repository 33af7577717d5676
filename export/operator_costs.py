"""Formulas for the operators that fvcore would count as zero."""

from collections import Counter
from collections.abc import Callable
from math import prod
from typing import Any

from fvcore.nn.jit_handles import get_shape

Formula = Callable[[list[Any], list[Any]], Counter[str]]

MAC_OPERATORS = frozenset({"conv", "linear", "addmm", "matmul", "bmm", "mm", "einsum", "attention"})
"""Counted in multiply-accumulates. Every other operator is counted in single operations."""

_ELEMENTWISE = "abs add clamp clamp_min div exp gelu hardsigmoid hardswish hardtanh leaky_relu log maximum minimum mul"
_ELEMENTWISE += " neg pow reciprocal relu relu6 rsqrt rsub sigmoid silu softplus sqrt sub tanh where"
_REDUCTIONS = "adaptive_max_pool2d amax amin linalg_vector_norm max mean min sum"
_MOVES = "clone constant_pad_nd copy_ expand_as flip gather index_select lift_fresh movedim mT new_zeros pad"
_MOVES += " repeat roll swapaxes unbind unflatten unfold view_as"
_SOFTMAX_STEPS = 3
_BICUBIC_TAPS = 16


def _size(value: Any) -> int:
    # Arithmetic on sizes is traced too, and has no shape.
    return prod(get_shape(value) or [0])


def _attention(inputs: list[Any], outputs: list[Any]) -> Counter[str]:
    query, key, value = map(get_shape, inputs[:3])
    pairs = prod(query[:-1]) * key[-2]
    return Counter(attention=pairs * (query[-1] + value[-1]), softmax=_SOFTMAX_STEPS * pairs)


def _pooling(inputs: list[Any], outputs: list[Any]) -> Counter[str]:
    window = [side.toIValue() for side in inputs[1].node().inputs()] or inputs[1].toIValue()
    return Counter(pooling=_size(outputs[0]) * window[0] * window[-1])


def _per_output(name: str, operations: int = 1) -> Formula:
    return lambda _, outputs: Counter({name: operations * _size(outputs[0])})


def _per_input(name: str) -> Formula:
    return lambda inputs, _: Counter({name: _size(inputs[0])})


FORMULAS: dict[str, Formula] = {
    "aten::scaled_dot_product_attention": _attention,
    "aten::softmax": _per_output("softmax", _SOFTMAX_STEPS),
    "aten::upsample_bicubic2d": _per_output("upsample_bicubic2d", _BICUBIC_TAPS),
    "aten::max_pool2d": _pooling,
    "aten::avg_pool2d": _pooling,
    **{
        f"aten::{name}{in_place}": _per_output("elementwise") for name in _ELEMENTWISE.split() for in_place in ("", "_")
    },
    **{f"aten::{name}": _per_input("reduction") for name in _REDUCTIONS.split()},
    **{f"aten::{name}": lambda *_: Counter() for name in _MOVES.split()},
}
