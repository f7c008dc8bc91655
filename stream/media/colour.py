"""Conversions between a file's colours and the BT.709 RGB that the rest of layerflow works in."""

import av
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

from layerflow.media.tone_mapping import NITS, TO_BT709, mapping_filters

# Matrix coefficients as numbered by ITU-T H.273. PyAV's Colorspace numbers them otherwise.
BT709, BT601 = 1, 6
KNOWN_MATRICES = {BT709, 4, 5, BT601, 7, 9}

# Without these flags swscale truncates, and every pass darkens the picture by a level or two.
# Repeating chroma on the way in and averaging it on the way out returns it unblurred.
TO_RGB = "scale=flags=neighbor+accurate_rnd+full_chroma_int"
TO_YUV = "scale=flags=area:out_color_matrix=bt709:out_range=tv"


def prepare_for_rgb(frame: av.VideoFrame) -> list[str]:
    """Returns the filters that make RGB of the frame, and tags it so that swscale applies only its matrix."""
    transfer, primaries = frame.color_trc, frame.color_primaries
    if transfer in NITS and primaries == ColorPrimaries.UNSPECIFIED:
        primaries = ColorPrimaries.BT2020
    if not frame.format.is_rgb and frame.colorspace not in KNOWN_MATRICES:
        # What players assume.
        frame.colorspace = BT709 if frame.width >= 1280 or frame.height > 576 else BT601
    frame.color_trc, frame.color_primaries = ColorTrc.BT709, ColorPrimaries.BT709
    if transfer in NITS or primaries in TO_BT709:
        return [TO_RGB, "format=gbrp16", *mapping_filters(transfer, primaries), TO_RGB, "format=rgb24"]
    return [TO_RGB, "format=rgb24"]


def tag_as_bt709(codec: av.VideoCodecContext) -> None:
    """Describes what TO_YUV makes."""
    codec.colorspace = BT709
    codec.color_range = ColorRange.MPEG
    codec.color_primaries = ColorPrimaries.BT709
    codec.color_trc = ColorTrc.BT709
