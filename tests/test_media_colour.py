"""The kernels for 4:2:0, against swscale."""

import av
import numpy as np
import pytest

from layerflow.media import colour
from layerflow.media.filters import FilterChain, video_buffer
from layerflow.media.yuv import wrap, yuv_planes


def by_swscale(frame, *filters):
    (converted,) = FilterChain([video_buffer(frame), *filters, "buffersink"]).process(frame)
    return converted.to_ndarray()


@pytest.mark.parametrize("seed", range(12))
def test_both_ways_agree_with_swscale_to_a_level(seed):
    random = np.random.default_rng(seed)
    height, width = 2 * random.integers(4, 70, 2)
    frame = av.VideoFrame.from_ndarray(
        random.integers(40, 216, (height * 3 // 2, width), np.uint8), "yuv420p"
    )
    frame.colorspace, frame.color_range = list(colour.LUMA_SHARES)[seed % 3], 1 + seed % 2
    rgb = colour.rgb_of(frame)
    error = rgb.astype(int) - by_swscale(frame, *colour.PLAIN_TO_RGB)
    assert abs(error).max() <= 1 and abs(error.mean()) < 0.1

    rgb = random.integers(0, 256, (height, width, 3), np.uint8)
    error = yuv_planes(rgb).astype(int) - by_swscale(wrap(rgb), colour.TO_YUV, "format=yuv420p")
    assert abs(error).max() <= 1 and abs(error.mean()) < 0.1
