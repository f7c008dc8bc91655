"""Arrays that pass between a caller and the GPU. tools/gpu_check.py runs these too, without pytest."""

import numpy as np
from gpu_support import clip, cupy_in_use, on_callers_stream, read_on_callers_stream


def test_the_caller_may_overwrite_its_frame_at_once(gpu):
    first, second = clip()[:2]
    host, resident = first.copy(), on_callers_stream(first)
    adopted = [gpu.adopt(host)[0], gpu.adopt(resident)[0]]
    host[:] = second
    cupy_in_use().copyto(resident, on_callers_stream(second))
    assert np.array_equal(read_on_callers_stream(resident), second)
    assert all(np.array_equal(gpu.download(array), first) for array in adopted)


def test_strided_frames_are_made_dense(gpu):
    frame = clip()[0]
    for source in frame, on_callers_stream(frame):
        assert np.array_equal(gpu.download(gpu.adopt(source[::2, :, ::-1])[0]), frame[::2, :, ::-1])


def test_the_callers_stream_stays_current(gpu):
    cuda = cupy_in_use().cuda
    before, theirs = cuda.get_current_stream(), cuda.Stream(non_blocking=True)
    theirs.use()
    try:
        gpu.hand_over(gpu.zeros((4,)))
        assert cuda.get_current_stream() is theirs
    finally:
        before.use()
