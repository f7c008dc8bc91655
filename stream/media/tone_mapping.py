"""Brings HDR and wide-gamut pictures to BT.709, with two look-up tables and a matrix between them.

The curves are those of ITU-R BT.2100, written as FFmpeg's expressions. swscale can map tones too, but
takes seconds to build its table, and shows PQ's reference white as mid-grey.
"""

from itertools import product

from av.video.reformatter import ColorPrimaries, ColorTrc

SIGNAL = "(val/65535)"
DISPLAY_GAMMA = 2.4
REFERENCE_WHITE_NITS = 203
# Light below this share of reference white is kept as it is. The rest is squeezed into what remains.
KNEE = 0.25

_PQ_ROOT = f"pow({SIGNAL},1/78.84375)"
_HLG_SCENE = f"if(lt({SIGNAL},0.5),pow({SIGNAL},2)/3,(exp(({SIGNAL}-0.55991073)/0.17883277)+0.28466892)/12)"
NITS: dict[int, str] = {
    ColorTrc.SMPTE2084: f"10000*pow(max({_PQ_ROOT}-0.8359375,0)/(18.8515625-18.6875*{_PQ_ROOT}),1/0.1593018)",
    ColorTrc.ARIB_STD_B67: f"1000*pow({_HLG_SCENE},1.2)",
}
# On linear light, row by row.
TO_BT709: dict[int, tuple[float, ...]] = {
    ColorPrimaries.BT2020: (1.6605, -0.5876, -0.0729, -0.1246, 1.1329, -0.0083, -0.0182, -0.1006, 1.1188),
    ColorPrimaries.SMPTE432: (1.2249, -0.2249, 0, -0.0421, 1.0421, 0, -0.0196, -0.0786, 1.0982),
}


def mapping_filters(transfer: int, primaries: int) -> list[str]:
    """For 16-bit RGB."""
    light = f"pow({SIGNAL},{DISPLAY_GAMMA})"
    if transfer in NITS:
        excess = f"max(ld(0)-{KNEE},0)"
        squeezed = f"min(ld(0),{KNEE})+{excess}/(1+{excess}/{1 - KNEE})"
        light = f"st(0,{NITS[transfer]}/{REFERENCE_WHITE_NITS});{squeezed}"
    weights = zip(product("rgb", repeat=2), TO_BT709.get(primaries, (1, 0, 0, 0, 1, 0, 0, 0, 1)), strict=True)
    return [
        _table(light),
        "colorchannelmixer=" + ":".join(f"{row}{column}={weight}" for (row, column), weight in weights),
        _table(f"pow({SIGNAL},1/{DISPLAY_GAMMA})"),
    ]


def _table(curve: str) -> str:
    return "lutrgb=" + ":".join(f"{channel}=65535*({curve})+0.5" for channel in "rgb")
