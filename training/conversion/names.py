"""What the authors call each of our layers. Each function maps our module names to theirs.

A tensor takes the longest entry that its name begins with, so one entry can cover a whole sequence of layers.
"""

from typing import NamedTuple


class Rows(NamedTuple):
    """One of several equal blocks of rows in a fused layer."""

    module: str
    block: int
    blocks: int


Names = dict[str, str | Rows]

_VGG16_DEPTHS = (2, 2, 3, 3, 3)
_VGG19_DEPTHS = (2, 2, 4, 4, 4)
_CONVNEXT_SMALL_DEPTHS = (3, 3, 27, 3)


def bl_names() -> Names:
    """The benchmark's two-image BL."""
    return _vgg19_features("trunk") | _regression_head("reg_layer_0")


def bl_2019_names() -> Names:
    """Ma et al.'s own BL, which reads the visible image alone."""
    return _vgg19_features("trunk") | _regression_head("reg_layer")


def iadm_names() -> Names:
    """Both of IADM's forms."""
    names = _regression_head("reg_layer")
    for stage in range(5):
        block = f"block{stage + 1}"
        exchange = f"exchanges.{stage}"
        for ours, theirs in (("rgb", "rgb"), ("thermal", "t")):
            names[f"{ours}_stages.{stage}"] = f"{block}.{theirs}_conv"
            names[f"{exchange}.{ours}_context.mix"] = f"{block}.{theirs}_msc.conv"
            names[f"{exchange}.from_{ours}.logit"] = f"{block}.{theirs}_fuse_1x1conv"
            names[f"{exchange}.to_{ours}.logit"] = f"{block}.{theirs}_distribute_1x1conv"
        names[f"{exchange}.gathered_context.mix"] = f"{block}.shared_distribute_msc.conv"
        if stage > 0:
            names[f"shared_stages.{stage - 1}"] = f"{block}.shared_conv"
            names[f"{exchange}.shared_context.mix"] = f"{block}.shared_fuse_msc.conv"
    return names


def bm_names() -> Names:
    """Both of BM's forms."""
    names = _vgg19_features("trunk") | _regression_head("reg_layer_0") | _bm_generator()
    names["transformer.project"] = "encoder.patch_embed.proj"
    names["transformer.norm"] = "encoder.norm"
    for index in range(2):
        ours = f"transformer.layers.{index}"
        theirs = f"encoder.blocks.{index}"
        names |= _transformer_layer(ours, theirs)
        names[f"{ours}.attention_norm"] = f"{theirs}.norm1"
        for block, projection in enumerate(("query", "key", "value")):
            names[f"{ours}.attention.{projection}"] = Rows(f"{theirs}.attn.qkv", block, 3)
    return names


def cagnet_names() -> Names:
    """CAGNet."""
    names = _cagnet_decoder() | _conv_norm_blocks("head", "reg_layer", 3)
    for stage, depth in enumerate(_VGG16_DEPTHS):
        number = stage + 1
        for layer in range(depth):
            for trunk, theirs in enumerate(("vgg_r", "vgg_d")):
                ours = f"encoder.trunks.{trunk}.stages.{stage}.{2 * layer}"
                names[ours] = f"{theirs}.conv{number}.conv{number}_{layer + 1}"
        names[f"encoder.enhancements.{stage}.norm"] = f"case{number}.cae.bn2"
        names[f"encoder.enhancements.{stage}.spatial"] = f"case{number}.cae.conv1"
        if stage > 0:
            names |= _cagnet_fusion(f"encoder.fusions.{stage - 1}", f"fea{number}")
    return names


def defnet_names() -> Names:
    """DEFNet. The authors number its parts by their strides."""
    names = _conv_norm_blocks("head", "fdm.reg_layer", 4)
    names["aggregation.from_wide"] = "fdm.basicconv1.basicconv"
    names["aggregation.from_narrow"] = "fdm.basicconv2.basicconv"
    names["aggregation.start"] = "fdm.basicconv3.basicconv"
    names["aggregation.merge"] = "fdm.basicconv4.basicconv"
    names["aggregation.enlarge.1.0"] = "fdm.upsample1.1"
    for stage, depth in enumerate(_VGG16_DEPTHS):
        # Their later stages open with the pooling layer.
        offset = min(stage, 1)
        for layer in range(3 * depth):
            names[f"rgb_trunk.stages.{stage}.{layer}"] = f"encoder{2**stage}.{layer + offset}"
            names[f"thermal_trunk.stages.{stage}.{layer}"] = f"depth_encoder{2**stage}.{layer + offset}"
    for scale, stride in enumerate((16, 8, 4, 2, 1)):
        names[f"top_down.laterals.{scale}"] = f"trans{stride}"
        names[f"top_down.smooth.{scale}"] = f"upconv{stride}.basicconv"
        names[f"aggregation.exits.{scale}.1.0"] = f"fdm.basicupsample{stride}.basicupsample.1"
        names[f"aggregation.exits.{scale}.1.1"] = f"fdm.basicupsample{stride}.basicupsample.2"
        if stride > 1:
            names |= _defnet_fusion(f"top_down.fusions.{scale}", f"t_trans{stride}")
            names |= _defnet_modulation(f"top_down.modulations.{scale}", f"selfdc_{stride}")
    return names


def mc3net_names() -> Names:
    """MC³Net."""
    names = _convnext_stage("joint_stage", "rt", 0)
    for stage in range(4):
        names |= _convnext_stage(f"visible_stages.{stage}", "r", stage)
        names |= _convnext_stage(f"thermal_stages.{stage}", "t", stage)
        names |= _mc3net_fusion(f"fusions.{stage}", f"fusion1{stage + 1}")
        names |= _mc3net_gate(f"gates.{stage}", f"fusion2{stage + 1}")
    names |= _conv_norm_blocks("reverse_attention.offset", "fusion34.naccr.conv2", 3)
    names["reverse_attention.offset.4"] = "fusion34.naccr.conv2.10"
    names |= _conv_norm_blocks("head", "reg_layer1", 3)
    names["head.3"] = "reg_layer1.9"
    names["head.4"] = "reg_layer1.10"
    return names


def mc3net_aliases() -> dict[str, str]:
    """The authors register each backbone layer twice. From the second name to the first."""
    aliases = {}
    for stream in ("r", "t", "rt"):
        for stage in range(4):
            aliases[f"layer{stage}_{stream}.0"] = f"vgg_{stream}.downsample_layers.{stage}"
            aliases[f"layer{stage}_{stream}.1"] = f"vgg_{stream}.stages.{stage}"
    return aliases


def _vgg19_features(ours: str) -> Names:
    """torchvision numbers every convolution, ReLU and pooling layer in one sequence."""
    names: Names = {}
    first = 0
    for stage, depth in enumerate(_VGG19_DEPTHS):
        for layer in range(0, 2 * depth, 2):
            names[f"{ours}.stages.{stage}.{layer}"] = f"features.{first + layer}"
        first += 2 * depth + 1
    return names


def _regression_head(theirs: str) -> Names:
    return {"head.0.0": f"{theirs}.0", "head.1.0": f"{theirs}.2", "head.2": f"{theirs}.4"}


def _conv_norm_blocks(ours: str, theirs: str, blocks: int) -> Names:
    """Our blocks of convolution, batch norm and ReLU, which the authors lay out flat."""
    names: Names = {}
    for block in range(blocks):
        names[f"{ours}.{block}.0"] = f"{theirs}.{3 * block}"
        names[f"{ours}.{block}.1"] = f"{theirs}.{3 * block + 1}"
    return names


def _double_conv(ours: str, theirs: str) -> Names:
    return {f"{ours}.0.0": f"{theirs}.conv.0", f"{ours}.1.0": f"{theirs}.conv.2"}


def _transformer_layer(ours: str, theirs: str) -> Names:
    return {
        f"{ours}.attention.output": f"{theirs}.attn.proj",
        f"{ours}.mlp_norm": f"{theirs}.norm2",
        f"{ours}.mlp": f"{theirs}.mlp",
    }


def _bm_generator() -> Names:
    names = _double_conv("generator.entry", "unet.pre_conv_rgb") | _double_conv("generator.encoder.0", "unet.conv1")
    names["generator.output"] = "unet.conv"
    for stage in range(3):
        names |= _double_conv(f"generator.encoder.{stage + 1}.1", f"unet.conv{stage + 2}")
        names |= _double_conv(f"generator.decoder.{stage}.merge", f"unet.Up_conv{4 - stage}")
        names[f"generator.decoder.{stage}.enlarge.1.0"] = f"unet.Up{4 - stage}.up.1"
    for our_index, their_index in ((0, 0), (2, 3), (4, 6), (5, 8)):
        names[f"generator.attention_stem.{our_index}.0"] = f"unet.cross_att.feature.{their_index}"
    ours = "generator.cross_attention"
    theirs = "unet.cross_att.blocks.0"
    names |= _transformer_layer(f"{ours}.layer", theirs)
    names[f"{ours}.norm"] = "unet.cross_att.norm"
    names[f"{ours}.source_norm"] = f"{theirs}.norm1_kv"
    names[f"{ours}.layer.attention_norm"] = f"{theirs}.norm1_q"
    names[f"{ours}.layer.attention.query"] = f"{theirs}.attn.q"
    names[f"{ours}.layer.attention.key"] = Rows(f"{theirs}.attn.kv", 0, 2)
    names[f"{ours}.layer.attention.value"] = Rows(f"{theirs}.attn.kv", 1, 2)
    return names


def _cagnet_fusion(ours: str, theirs: str) -> Names:
    names: Names = {
        f"{ours}.views.0": f"{theirs}.gvm.convk1d1.0",
        f"{ours}.contexts.0": f"{theirs}.gdm.convk1d1.0",
        f"{ours}.merge": f"{theirs}.gvm.conv1",
        f"{ours}.narrow": f"{theirs}.gvm.convk1",
        f"{ours}.gate.0": f"{theirs}.ca.fc1",
        f"{ours}.gate.2": f"{theirs}.ca.fc2",
        f"{ours}.spatial": f"{theirs}.sa.conv2d",
    }
    for index, span in enumerate((3, 5, 7), 1):
        names[f"{ours}.contexts.{index}"] = f"{theirs}.gdm.convk{span}d1"
        names[f"{ours}.views.{index}"] = f"{theirs}.gvm.convk3d{span}"
    return names


def _cagnet_decoder() -> Names:
    names: Names = {
        "decoder.deepest.0.0": "adfm.cr1.0",
        "decoder.deepest.1": "adfm.cr1.2",
        "decoder.guide4.0": "adfm.cr2.0.bcr",
        "decoder.guide4.1": "adfm.cr2.1",
        "decoder.guide2.0": "adfm.cr3.0.bcr",
        "decoder.guide2.1": "adfm.cr3.1",
        "decoder.step8.modulated": "adfm.conv11.bcr",
        "decoder.step4.modulated": "adfm.conv12.bcr",
        "decoder.step2.modulated": "adfm.conv13.bcr",
        "decoder.out": "adfm.conv",
    }
    towers = {
        "start": "conv5",
        "guide8": "convl4",
        "step8.tower": "conv4",
        "step4.tower": "conv3",
        "step2.tower": "conv2",
    }
    for ours, theirs in towers.items():
        for layer in range(3):
            names[f"decoder.{ours}.{layer}"] = f"adfm.{theirs}.{layer}.bcr"
    return names


def _defnet_fusion(ours: str, theirs: str) -> Names:
    names: Names = {
        f"{ours}.mix": f"{theirs}.fuse_down_mul.basicconv",
        f"{ours}.narrow": f"{theirs}.res_main.down",
        f"{ours}.residual": f"{theirs}.res_main.fuse.basicconv",
        f"{ours}.out": f"{theirs}.fuse_main.basicconv",
    }
    for layer in range(4):
        names[f"{ours}.dense.{layer}"] = f"{theirs}.res_main.denseblock.{layer}.basicconv"
    return names


def _defnet_modulation(ours: str, theirs: str) -> Names:
    names: Names = {f"{ours}.merge": f"{theirs}.fusion1.basicconv", f"{ours}.out": f"{theirs}.fusion.basicconv"}
    for index, branch in enumerate(("one", "two", "three", "four")):
        names[f"{ours}.entries.{index}"] = f"{theirs}.{branch}.conv1.basicconv"
        names[f"{ours}.dilated.{index}"] = f"{theirs}.{branch}.conv2.basicconv"
        names[f"{ours}.exits.{index}"] = f"{theirs}.{branch}.conv3.basicconv"
        if index > 0:
            # Ours belongs to the branch that it leaves, and theirs to the one that it enters.
            names[f"{ours}.links.{index - 1}"] = f"{theirs}.{branch}.residual.conv.basicconv"
    return names


def _convnext_stage(ours: str, stream: str, stage: int) -> Names:
    """Our first stage opens with the stem; in the others, downsampling is a part of timm's stage."""
    downsampling = f"vgg_{stream}.downsample_layers.{stage}"
    norm = f"layer{stage}_{stream}.2"
    names: Names
    if stage == 0:
        names = {f"{ours}.0": downsampling, f"{ours}.2": norm}
        blocks = f"{ours}.1.blocks"
    else:
        names = {f"{ours}.0.downsample": downsampling, f"{ours}.1": norm}
        blocks = f"{ours}.0.blocks"
    for index in range(_CONVNEXT_SMALL_DEPTHS[stage]):
        theirs = f"vgg_{stream}.stages.{stage}.{index}"
        names[f"{blocks}.{index}"] = theirs
        names[f"{blocks}.{index}.conv_dw"] = f"{theirs}.dwconv"
        names[f"{blocks}.{index}.mlp.fc1"] = f"{theirs}.pwconv1"
        names[f"{blocks}.{index}.mlp.fc2"] = f"{theirs}.pwconv2"
    return names


def _mc3net_fusion(ours: str, theirs: str) -> Names:
    names: Names = {
        f"{ours}.project": f"{theirs}.conv1",
        f"{ours}.smooth.0": f"{theirs}.fusion_total.conv",
        f"{ours}.smooth.1": f"{theirs}.fusion_total.bn",
        f"{ours}.channel_gate.0.0": f"{theirs}.cat.shared_MLP.0",
        f"{ours}.channel_gate.1": f"{theirs}.cat.shared_MLP.2",
        f"{ours}.merge.0": f"{theirs}.conv",
        f"{ours}.merge.1": f"{theirs}.conv.3",
        f"{ours}.spatial_gate": f"{theirs}.sat.conv1",
    }
    for index, dilation in enumerate((3, 5, 7, 9)):
        names[f"{ours}.ladder.rungs.{index}"] = f"{theirs}.d.convk3d{dilation}"
    return names | _conv_norm_blocks(f"{ours}.ladder.mix", f"{theirs}.d.conv", 2)


def _mc3net_gate(ours: str, theirs: str) -> Names:
    names: Names = {f"{ours}.mix": f"{theirs}.conv1"}
    for our_pyramid, their_pyramid in (("joint_pyramid", "mpltrt"), ("fused_pyramid", "mpltf")):
        names[f"{ours}.{our_pyramid}.merge"] = f"{theirs}.{their_pyramid}.fus"
        for branch in range(2):
            names[f"{ours}.{our_pyramid}.branches.{branch}.0"] = f"{theirs}.{their_pyramid}.b{branch}.1"
    return names
