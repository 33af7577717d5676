"""Table 3 of the RGB-T benchmark (Meng et al., arXiv 2606.03646), and why each row differs from our count."""

from typing import NamedTuple


class PublishedCost(NamedTuple):
    """One row of the table, and the reason that our count differs from it."""

    million_parameters: float
    gmacs: float
    """The paper calls these FLOPs. They are multiply-accumulates at 640×480, from two different profilers."""
    reason: str


TABLE_3 = {
    "defnet": PublishedCost(
        45.33,
        494.10,
        "Counted with ptflops on the released code, which computes a full-resolution fusion block (160 GMAC) and "
        "discards it, and holds 0.69 M unused parameters.",
    ),
    "mc3net": PublishedCost(
        260.52,
        713.99,
        "Counted with thop. The encoders are registered under two names, so their parameters count twice and their "
        "MACs four times. We also leave out 51.5 M unused parameters, and three attention blocks whose effect the "
        "next layer norm cancels (5.2 M, 29 GMAC).",
    ),
    "cagnet": PublishedCost(
        68.15,
        557.85,
        "Counted with ptflops, which adds activations and norms to the MACs. The parameters are short of the released "
        "network's by one VGG-16, and include 2.5 M unused ones.",
    ),
    "bm": PublishedCost(
        40.55,
        529.55,
        "Counted with thop, which omits attention products, on the original 768-wide network. The benchmark's code "
        "trains a 512-wide one, our default.",
    ),
    "midd": PublishedCost(
        53.31,
        605.32,
        "Not reproduced from the released saliency network. The gap is about what an unpublished counting head "
        "would add.",
    ),
    "cgfnet": PublishedCost(
        66.38,
        855.80,
        "Not reproduced from the released saliency network. Omitted attention products (213 GMAC) explain nearly all "
        "of the MACs; the parameters are short by one decoder block.",
    ),
    "misfnet": PublishedCost(
        82.45,
        1144.43,
        "Counted with thop on the released code, which computes the same fusion terms several times. We compute each "
        "once, for the same output.",
    ),
}
