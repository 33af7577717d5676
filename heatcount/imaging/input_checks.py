"""Warnings about inputs that can be counted, but would spoil the count without anybody seeing it.

The thresholds are in grey levels, and were set on the training sets. `benchmarks/input_warnings.py` measures them.
"""

from heatcount.imaging.appearance import GREY_CHROMA, PALETTE_CHROMA, Appearance, Detail
from heatcount.imaging.edges import best_narrower_view, edge_agreement
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, Modality, Size, size_of
from heatcount.imaging.reading import InputWarning

_ASPECT_TOLERANCE = 0.02
# In pixels. A smaller image has too few to judge its contrast by, or its sharpness, kind and alignment.
_LEAST_FOR_CONTRAST = 120
_LEAST_FOR_DETAIL = 200
_NIGHT = 50
_NO_COLOUR = 0.5
# Thermal lenses show less texture than this, and most visible ones more.
_THERMAL_TEXTURE = 5
_NOISE_TEXTURE = 25

# Below this share of the coarser detail, the finest is gone.
_BLURRED = 0.4
# No blurred image keeps fine detail this strong, though small hot people can lower the share.
_SHARP_DETAIL = 16
_FAINTEST_DETAIL = 10
_LEAST_RANGE = 55
# Fog leaves more range than a cover does, but nothing dark or nothing sharp.
_FOG_RANGE = 90
_FOG_DARKEST = 100
# With nothing warm in view, a thermal image is faint, but its edges are sharp: details of both sizes are this
# strong, and the finest is within these shares of the coarser. Blur gives a smaller share, and noise a larger one.
_FAINTEST_EDGES = 4.5
_EDGE_SHARES = (0.5, 2)

# Of edges, from 0 to 1. Aligned pairs agree by more than the first, and chance seldom reaches the second.
_LEAST_AGREEMENT = 0.085
_CLEAR_AGREEMENT = 0.068
_CLEAR_LEAD = 0.045


def check_pair(pair: Pair) -> list[InputWarning]:
    """Those from reading it, and those from looking at it."""
    warnings = list(pair.warnings)
    looks = pair.looks
    for modality, look in looks.items():
        if look.blank:
            warnings.append(InputWarning(f"blank_{modality}", f"The {modality} image is blank. Check the camera."))
        if look.saturated:
            message = f"Over half of the {modality} image is pure white. Check the camera's exposure or range."
            warnings.append(InputWarning(f"saturated_{modality}", message))
    causes = _obscured(pair, looks)
    for modality, cause in causes.items():
        # At night a dark visible image beside a clear thermal one is as it should be.
        is_night = modality == "rgb" and "thermal" in looks.keys() - causes.keys() and looks["rgb"].brightness < _NIGHT
        if not (is_night or looks[modality].blank or looks[modality].saturated):
            message = (
                f"The {modality} image {cause}, so people may be missed. Is the lens covered, fogged or out of focus?"
            )
            warnings.append(InputWarning("obscured", message))
    is_known_swapped = any(warning.code == "swapped_inputs" for warning in warnings)
    if not is_known_swapped and (doubt := _wrong_slot(pair, looks)):
        warnings.append(InputWarning("swapped_inputs", doubt))
    if pair.rgb is not None and pair.thermal is not None:
        warnings += _other_shape(size_of(pair.rgb), pair.size)
        if not causes and "rgb" not in pair.resampled and min(pair.size) >= _LEAST_FOR_DETAIL:
            warnings += _wider_view(looks["rgb"].small_grey, looks["thermal"].small_grey)
    return warnings


def worth_counting(pair: Pair, warnings: list[InputWarning]) -> Pair:
    """Without a visible image that is misaligned, for its people would be counted in the wrong places, or twice."""
    if any(warning.code == "misaligned" for warning in warnings):
        return Pair(None, pair.thermal)
    return pair


def shows_nothing(pair: Pair) -> bool:
    """Whether every image is blank or obscured, so that its count says nothing of the scene."""
    return _obscured(pair, pair.looks).keys() == pair.looks.keys()


def _obscured(pair: Pair, looks: dict[Modality, Appearance]) -> dict[Modality, str]:
    """The images in which little can be seen, each with the cause."""
    causes = {}
    for modality, look in looks.items():
        side = min(pair.images[modality].shape[:2])
        if look.blank:
            causes[modality] = "is blank"
        elif modality == "thermal" and _has_sharp_edges(look.detail):
            continue
        elif side >= _LEAST_FOR_CONTRAST and _is_faint(look.detail):
            causes[modality] = "has almost no contrast"
        elif side >= _LEAST_FOR_DETAIL and modality not in pair.resampled and _is_blurred(look.detail):
            causes[modality] = "is blurred"
    return causes


def _has_sharp_edges(detail: Detail) -> bool:
    least, most = (share * detail.coarser for share in _EDGE_SHARES)
    has_edges = min(detail.finest, detail.coarser) >= _FAINTEST_EDGES
    return has_edges and least <= detail.finest <= most and detail.darkest <= _FOG_DARKEST


def _is_blurred(detail: Detail) -> bool:
    return detail.finest < min(_BLURRED * detail.coarser, _SHARP_DETAIL)


def _is_faint(detail: Detail) -> bool:
    levels = detail.brightest - detail.darkest
    is_veiled = detail.darkest > _FOG_DARKEST or detail.finest < _FAINTEST_DETAIL
    return levels < _LEAST_RANGE or detail.coarser < _FAINTEST_DETAIL or (levels < _FOG_RANGE and is_veiled)


def _wrong_slot(pair: Pair, looks: dict[Modality, Appearance]) -> str | None:
    rgb = looks.get("rgb")
    thermal = looks.get("thermal")
    if rgb and thermal:
        if rgb.blank or GREY_CHROMA < rgb.chroma < PALETTE_CHROMA or not thermal.has_natural_colour:
            return None
        kind = "grey" if rgb.chroma <= GREY_CHROMA else "vivid"
        return (
            f"The two images look swapped: rgb is {kind}, and thermal looks like a photo. "
            "Check which is rgb and which is thermal."
        )
    if min(pair.size) < _LEAST_FOR_DETAIL:
        return None
    if thermal and thermal.has_natural_colour and thermal.detail.mean_finest < _NOISE_TEXTURE:
        return "The thermal image looks like a colour photo. If it is one, give it as rgb."
    if rgb and not rgb.blank and _looks_thermal(rgb):
        return "The rgb image looks like a thermal camera's. If it is one, give it as thermal."
    return None


def _looks_thermal(look: Appearance) -> bool:
    if look.chroma < _NO_COLOUR:
        return look.detail.mean_finest < _THERMAL_TEXTURE and not _is_faint(look.detail)
    is_vivid = look.chroma >= PALETTE_CHROMA and look.colour_follows_brightness
    # So is blue haze or brown smoke, but unlike a palette it leaves nothing dark.
    return is_vivid and look.detail.darkest <= _FOG_DARKEST


def _other_shape(rgb_size: Size, frame_size: Size) -> list[InputWarning]:
    stretch = rgb_size[0] * frame_size[1] / (rgb_size[1] * frame_size[0])
    if abs(stretch - 1) <= _ASPECT_TOLERANCE:
        return []
    message = (
        "The rgb image ({}×{}) was stretched to the thermal frame ({}×{}), which has another shape. "
        "Crop both to the same view, or use `heatcount align`."
    )
    return [InputWarning("aspect_mismatch", message.format(*rgb_size, *frame_size))]


def _wider_view(rgb: Image, thermal: Image) -> list[InputWarning]:
    """Most pairs pass the first, cheap test, and are spared the search."""
    is_judged = all(
        min(grey.shape) >= _LEAST_FOR_CONTRAST and max(grey.shape) <= 4 * min(grey.shape) for grey in (rgb, thermal)
    )
    if not is_judged:
        return []
    as_given = edge_agreement(thermal, rgb)
    if as_given >= _LEAST_AGREEMENT:
        return []
    agreement, share = best_narrower_view(rgb, thermal)
    if agreement < max(_CLEAR_AGREEMENT, as_given + _CLEAR_LEAD):
        return []
    message = (
        f"The visible camera sees a wider view: the thermal image fits about {share:.0%} of its width. "
        "So only the thermal image was counted. To count both, run `heatcount align` and give its file as --alignment."
    )
    return [InputWarning("misaligned", message)]
