"""Where the robot's axes are, from what it was told and what it measured."""

from typing import NamedTuple

_FOLLOWING_ERROR = 0.1  # of each commanded step


class Axis(NamedTuple):
    """A scalar Kalman filter: commands predict and the sensor corrects."""

    sensor_sd: float
    value: float = 0.0
    variance: float = float("inf")
    command: float | None = None

    def updated(self, measured: float | None, commanded: float | None) -> "Axis":
        if commanded is None or self.command is None:
            value, variance = self.value if commanded is None else commanded, float("inf")
        else:
            step = commanded - self.command
            value, variance = (
                self.value + step,
                self.variance + (_FOLLOWING_ERROR * step) ** 2 + (self.sensor_sd / 4) ** 2,
            )
        if measured is None:
            return Axis(self.sensor_sd, value, variance, commanded)
        noise = self.sensor_sd**2
        # A stall or a slipping clutch breaks the command's promise; then only the sensor counts.
        gain = 1.0 if (measured - value) ** 2 > 9 * (variance + noise) else 1 / (1 + noise / variance)
        return Axis(self.sensor_sd, value + gain * (measured - value), gain * noise, commanded)
