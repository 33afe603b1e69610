"""Choosing the next steer."""

from needlesight.core.scanner import SteerRange

DEAD_BAND_DEG = 5.0
_PATIENCE = 3  # frames without a needle before the steer that last showed it is given up
_SWEEP_DEG = (20, -20, 35, -35, 10, -10, 45, -45, 27, -27)


class Steering:
    """The paper's rule while a needle is seen, and a sweep of both sides while none is."""

    def __init__(self, allowed: SteerRange, heading: float = 0.0) -> None:
        """`heading` is 1 or -1 where the needle's side, and so the steer's sign, is known."""
        self._allowed = allowed
        self._sweep = list(dict.fromkeys(allowed.nearest(a) for a in _SWEEP_DEG if a * heading >= 0))
        self._swept = self._waiting = 0

    def next(self, steer_deg: float, needle_deg: float | None) -> float:
        if needle_deg is not None:
            self._waiting = _PATIENCE
            wanted = self._allowed.nearest(needle_deg)
            # Between two coarse angles, noise must not flip the choice: the change has to be clearly better.
            gain = abs(needle_deg - steer_deg) - abs(needle_deg - wanted)
            return (
                wanted if abs(needle_deg - steer_deg) > DEAD_BAND_DEG and gain > 2 else self._allowed.nearest(steer_deg)
            )
        if self._waiting:
            self._waiting -= 1
            return self._allowed.nearest(steer_deg)
        self._swept += self._sweep[self._swept % len(self._sweep)] == steer_deg
        return self._sweep[self._swept % len(self._sweep)]
