"""Each network in each form that its authors or the RGB-T benchmark released, and how its images were prepared."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from heatcount.inference.metadata import ChannelOrder, Normalization
from heatcount.training.conversion import names
from heatcount.training.conversion.names import Names
from heatcount.training.models.gated_encoder import IMAGENET_NORMALIZATION
from heatcount.training.models.network import BENCHMARK_NORMALIZATION


@dataclass(frozen=True)
class Form:
    """In every one of them, the map's sum is the count, as it is in heatcount."""

    architecture: str
    description: str
    names: Names
    options: Mapping[str, Any] = field(default_factory=dict)
    normalization: Normalization = BENCHMARK_NORMALIZATION
    """As the authors' code has it: in the order that the network reads."""
    channel_order: ChannelOrder | None = None
    """What the authors' data preparation gives the network. None where that is not published."""
    unused: tuple[str, ...] = ()
    """Patterns of the authors' tensors that cannot affect the output."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Second names of the same modules, with their first names."""
    linear_as_kernels: bool = False
    """Its linear layers are stored as 1×1 kernels."""


_IADM = Form("iadm", "IADM in the benchmark's form", names.iadm_names(), unused=("block5.*_distribute_*",))
_BM = Form("bm", "BM in the benchmark's form", names.bm_names(), unused=("unet.pre_conv_t.*",))

FORMS = (
    Form("bl", "BL in the benchmark's two-image form", names.bl_names()),
    Form(
        "bl",
        "BL in its original form, which reads the visible image alone",
        names.bl_2019_names(),
        {"upsampling": "bilinear", "visible_only": True},
        IMAGENET_NORMALIZATION,
        channel_order="rgb",
    ),
    _IADM,
    replace(_IADM, description="IADM in its original form", options={"widths": "original"}, channel_order="bgr"),
    _BM,
    replace(
        _BM,
        description="BM in its original form",
        options={"variant": "original"},
        normalization=IMAGENET_NORMALIZATION,
    ),
    Form(
        "defnet",
        "DEFNet",
        names.defnet_names(),
        channel_order="bgr",
        unused=("t_trans1.*", "selfdc_1.*", "t_trans*.fuse_main1.*"),
    ),
    Form("cagnet", "CAGNet", names.cagnet_names(), unused=("fea1.*", "conv5.*"), linear_as_kernels=True),
    Form(
        "mc3net",
        "MC3Net",
        names.mc3net_names(),
        unused=(
            # The backbones' classifiers, and the joint stream's later stages, which run on the visible weights.
            "vgg_*.head.*",
            "vgg_r.norm.*",
            "vgg_t.norm.*",
            "vgg_rt.norm.*",
            "vgg_rt.downsample_layers.[123].*",
            "vgg_rt.stages.[123].*",
            "layer[123]_rt.*",
            "fusion2[1234].conv2.*",
            # The next stage's layer norm cancels what these add.
            "fusion3[123].*",
        ),
        aliases=names.mc3net_aliases(),
    ),
)
