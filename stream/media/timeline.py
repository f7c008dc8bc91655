"""Turns a stream's timestamps into times that start near zero and only go forward."""

LONGEST_PAUSE_S = 10.0
SMALLEST_STEP_S = 0.001


class Timeline:
    """`may_jump` is for formats such as MPEG-TS, where a leap forward is a splice and not a pause."""

    def __init__(self, origin_s: float, may_jump: bool) -> None:
        self._offset_s = -origin_s
        self._may_jump = may_jump
        self._last_s: float | None = None
        self._expected_s = 0.0

    def place(self, stamp_s: float | None, duration_s: float) -> float:
        time_s = self._expected_s if stamp_s is None else stamp_s + self._offset_s
        if self._last_s is not None:
            restarted = time_s < self._last_s - 4 * duration_s
            leapt = self._may_jump and time_s > self._expected_s + LONGEST_PAUSE_S
            if restarted or leapt:
                self._offset_s += self._expected_s - time_s
                time_s = self._expected_s
            if time_s <= self._last_s:
                time_s = self._last_s + SMALLEST_STEP_S
        self._last_s = time_s
        self._expected_s = time_s + duration_s
        return time_s
