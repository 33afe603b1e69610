"""Drawing a needle's shaft, and the track that it leaves.

Every array along the shaft runs from the tip backwards.
"""

import math
from functools import cached_property

import numpy as np

from needlesight.core.needle import Needle, Point
from needlesight.sim.artefacts import draw_shaft_side_lobes, draw_tip_artefacts
from needlesight.sim.canvas import Canvas, Trace
from needlesight.sim.echo import Echo
from needlesight.sim.noise import between, chance, log_between, ripple, sign, uneven_gain
from needlesight.sim.placement import points_behind_tip

_POINTS = 200  # along the shaft
_FRONT_POINTS = 20  # of those, whose strength the tip's artefacts follow
_FAINTEST_CONTRAST = 0.1  # that still shows
_BRIGHTEST_TRACK = 0.6  # the contrast of steel, beyond which its track grows no brighter
_MOST_EDGE_WAVE_WIDTHS = 0.8  # of the beam; further off square, the shaft is too dim to matter
_LAYER_ROWS = 1.5  # between the lines that make up ring-down, so that they fuse
_MOST_GLINTS = 70  # on an etched needle


def draw_needle(canvas: Canvas, needle: Needle, echo: Echo, slid_mm: float = 0.0) -> Trace:
    """Draw a needle given in millimetres. Returns the part in view, from the tip backwards.

    `slid_mm` moves the shaft's texture forwards, and not its end.
    """
    shaft = _Shaft(canvas, needle, echo, slid_mm)
    if shaft.in_view.sum() >= 2:
        shaft.draw()
    return shaft.visible


def bowed_middle(needle: Needle, echo: Echo) -> Point:
    """Where `draw_needle` puts the middle of the shaft."""
    x, y = needle.behind_tip(needle.length / 2)
    dx, dy = needle.direction
    sag = echo.bow * needle.length
    return x - sag * dy, y + sag * dx


def draw_track(canvas: Canvas, deepest: Needle, needle: Needle | None, echo: Echo) -> None:
    """The faint, broken line that stays between a needle and the deepest that it has been."""
    rng = np.random.default_rng([echo.seed, 1])
    length_mm = deepest.length - (needle.length if needle else 0)
    mm_back = np.linspace(0, max(length_mm, 1e-3), _POINTS // 2)
    rows_back = mm_back / canvas.grid.row_mm
    trace = canvas.trace(*points_behind_tip(deepest, mm_back))

    specular_gain = float(trace.specular_gain(echo.aperture_deg).mean())
    steel = min(echo.diffuse + echo.specular * specular_gain, _BRIGHTEST_TRACK)
    contrast = echo.track * steel * (1 - echo.taper)
    strength = canvas.strength_for(contrast, canvas.tissue_level(trace))

    bubbles = uneven_gain(
        rng, rows_back, depth=between(rng, 0.2, 0.9), period=log_between(rng, 2, 12)
    )
    bubbles = np.minimum(bubbles, 1.3)  # the steel that left them is brighter
    wander_rows = between(rng, 0, 1) * ripple(rng, rows_back, 12)
    canvas.line(trace.moved(rows=wander_rows), strength * bubbles)


def _overrun_mm(canvas: Canvas, needle: Needle, echo: Echo) -> float:
    """How far past its tip a needle is drawn, so that it looks as it would on a scanner."""
    grid, imaging = canvas.grid, canvas.imaging
    # A bright echo still looks bright where its amplitude has halved, so it outruns the tip.
    # A logarithmic grey scale does that by itself.
    beam_widths = 0.0 if imaging.dynamic_range_db else 1.1 * min(echo.diffuse + echo.specular, 0.7)
    if imaging.dynamic_range_db and echo.edge_wave_deg:
        # Off square, a mirror's waves cancel along the shaft but not at its end. Where the end's
        # amplitude would have halved it is then stronger, much as if the shaft went further.
        off_square = (needle.angle_deg - grid.steer_deg) / echo.edge_wave_deg
        beam_widths = min(off_square**2 / 2, _MOST_EDGE_WAVE_WIDTHS)
    bright_mm = beam_widths * imaging.lateral * grid.column_mm * abs(needle.direction[0])
    # The last of a fade is too faint to see, and so lies past the end.
    unseen_share = min(_FAINTEST_CONTRAST / (echo.diffuse + 0.3 * echo.specular + 1e-6), 0.4)
    return bright_mm + unseen_share * echo.end_fade_rows * grid.row_mm


class _Shaft:
    """One needle, laid out on one canvas."""

    def __init__(self, canvas: Canvas, needle: Needle, echo: Echo, slid_mm: float) -> None:
        self.canvas = canvas
        self.needle = needle
        self.echo = echo
        self.rng = np.random.default_rng(echo.seed)

        overrun_mm = _overrun_mm(canvas, needle, echo)
        self.mm_back = np.linspace(0, needle.length + overrun_mm, _POINTS)
        self.rows_back = self.mm_back / canvas.grid.row_mm
        self.texture_rows = self.rows_back + slid_mm / canvas.grid.row_mm

        end_x, end_y = needle.behind_tip(-overrun_mm)
        dx, dy = needle.direction
        aside = 4 * echo.bow * self.mm_back * (1 - self.mm_back / self.mm_back[-1])
        x = end_x - self.mm_back * dx - aside * dy
        y = end_y - self.mm_back * dy + aside * dx
        self.trace = canvas.trace(x, y)
        self.in_view = canvas.grid.covers(x, y)
        self.visible = Trace(self.trace.columns[self.in_view], self.trace.rows[self.in_view])

    @cached_property
    def in_view_mm(self) -> float:
        return float(self.mm_back[self.in_view].max())

    @cached_property
    def share_back(self) -> np.ndarray:
        """0 at the tip, and 1 where the needle comes into view."""
        return self.mm_back / self.in_view_mm

    def draw(self) -> None:
        canvas, echo = self.canvas, self.echo
        level = canvas.tissue_level(self.visible)
        contrast = echo.diffuse + echo.specular * self.trace.specular_gain(echo.aperture_deg)
        peak = float(contrast[self.in_view].max())
        strength = canvas.strength_for(peak, level) * (contrast / max(peak, 1e-6)) ** 0.75
        strength *= self._profile()
        mean_strength = float(strength[self.in_view].mean())

        if echo.dim_point_rows:
            strength = strength * self._draw_dim_point(peak, level)
        if echo.etching:
            self._draw_etching(strength)
            strength = strength * (1 - echo.etching)
        self._draw_wall(strength)
        if echo.reverberation:
            self._draw_reverberation(strength)
        if echo.dense_reverberation and not echo.etching:
            self._draw_dense_reverberation(strength)
        if echo.shadow:
            self._draw_shadow()

        front_strength = max(float(strength[:_FRONT_POINTS].mean()), 1e-3)
        draw_tip_artefacts(canvas, self.rng, self.trace, echo, level, front_strength)
        if echo.shaft_side_lobes:
            lobe_strength = echo.shaft_side_lobes * mean_strength
            draw_shaft_side_lobes(canvas, self.rng, self.needle, self.in_view_mm, lobe_strength)

    def _profile(self) -> np.ndarray:
        """The share of its full strength that the shaft has at each point."""
        rng, echo, rows_back = self.rng, self.echo, self.rows_back
        gaps = np.clip(ripple(rng, rows_back, between(rng, 10, 45)) + 0.2, 0, 1)
        clear_of_tip = np.minimum(rows_back / 14, 1)  # with a gap there, the label would be a guess
        profile = 1 - echo.breaks * gaps * clear_of_tip
        profile *= 1 - echo.taper * np.maximum(1 - self.share_back, 0) ** 2
        if echo.end_fade_rows:
            profile *= np.minimum(rows_back / echo.end_fade_rows, 1)
        if echo.entry_fade:
            ramp = (1 - echo.entry_fade - self.share_back) / between(rng, 0.08, 0.5)
            remainder = max(rng.normal(0, 0.2), 0)
            profile *= np.clip(ramp + 0.7, remainder, 1)
        if echo.bevel:
            gap_at_rows = between(rng, 5, 10)
            profile *= 1 - 0.8 * np.exp(-(((rows_back - gap_at_rows) / 2.5) ** 2))
        return profile

    def _beads(self) -> np.ndarray:
        """A fresh texture along the steel, which slides with it."""
        period_rows = log_between(self.rng, 2, 7)
        return uneven_gain(self.rng, self.texture_rows, depth=self.echo.beading, period=period_rows)

    def _draw_dim_point(self, peak: float, level: float) -> np.ndarray:
        """Returns a gain for the rest of the shaft: 0 on the point, and 1 behind it."""
        point_rows = min(self.echo.dim_point_rows, 0.3 * self.rows_back[self.in_view].max())
        behind_point = np.clip((self.rows_back - point_rows) / 3, 0, 1)
        contrast = min(peak, 0.7) * between(self.rng, 0.25, 0.6)
        contrast = max(contrast, min(_FAINTEST_CONTRAST, peak))
        self.canvas.line(self.trace, (1 - behind_point) * self.canvas.strength_for(contrast, level))
        return behind_point

    def _draw_wall(self, strength: np.ndarray) -> None:
        """The wall that faces the probe, and the layers of ring-down that thicken it."""
        canvas, rng, echo, trace = self.canvas, self.rng, self.echo, self.trace
        layers = math.ceil(echo.ring_down_rows / _LAYER_ROWS)
        overlap = 1.0
        if not canvas.imaging.dynamic_range_db:  # then the layers' brightness adds up
            overlap += 0.5 * canvas.imaging.axial * min(layers / 2, 1)
        canvas.line(trace, strength * self._beads() / overlap * (1 - 0.4 * echo.glow))
        canvas.hazy_line(trace.moved(rows=0.4 * echo.ring_down_rows), strength * echo.glow)

        thickness = 1 - between(rng, 0, 0.9) * np.minimum(self.share_back, 1)
        if echo.taper:
            thickness = np.minimum(self.share_back / echo.taper, 1)
        # Ring-down runs along the beam; a steep needle is widened by the beam itself.
        steepness = np.sin(np.radians(trace.incidence_deg)) ** 4
        for layer in range(1, layers + 1):
            spread_columns = sign(rng) * 1.4 * layer * steepness
            wander_rows = echo.ragged_rows * ripple(rng, self.rows_back, between(rng, 3, 8))
            ring = trace.moved(columns=spread_columns, rows=layer * _LAYER_ROWS + wander_rows)
            fade = (1.05 - 0.55 * layer / layers) / overlap
            canvas.line(ring, strength * self._beads() * fade * thickness)

    def _draw_reverberation(self, strength: np.ndarray) -> None:
        rng, echo = self.rng, self.echo
        patches = uneven_gain(rng, self.rows_back, depth=between(rng, 0, 0.6), period=25)
        patches = np.minimum(patches, 1.2)
        echoes = max(int(rng.integers(6)), 2, echo.repeats)
        for repeat in range(1, echoes):
            trace = self.trace.moved(rows=repeat * echo.repeat_gap_rows)
            self.canvas.line(trace, strength * self._beads() * patches * echo.reverberation**repeat)

    def _draw_dense_reverberation(self, strength: np.ndarray) -> None:
        rng = self.rng
        streaks = uneven_gain(
            rng, self.rows_back, depth=between(rng, 0.1, 0.7), period=between(rng, 4, 16)
        )
        strength = strength * self.echo.dense_reverberation * streaks
        self.canvas.dense_reverberation(self.trace, strength, reach=log_between(rng, 8, 160))

    def _draw_shadow(self) -> None:
        loss = np.minimum(self.rows_back / 4, 1) * self.echo.shadow
        # The darker a shadow is, the further it reaches.
        reach_rows = log_between(self.rng, 20, 300) / (1.01 - self.echo.shadow)
        self.canvas.shadow(self.trace, loss, reach_rows)

    def _draw_etching(self, strength: np.ndarray) -> None:
        """An echogenic needle: separate glints that swell towards the tip, over a broad glow."""
        rng, trace = self.rng, self.trace
        near_tip = np.exp(-self.share_back / between(rng, 0.15, 0.8))
        self._draw_glints(strength, near_tip)
        if chance(rng, 0.6):  # the beam's width draws the strong tip as a level dash
            width = between(rng, 3, 10)
            self.canvas.spot(
                trace.columns[0] + math.copysign(0.6 * width, trace.columns[-1] - trace.columns[0]),
                trace.rows[0],
                strength=strength[0] * between(rng, 0.4, 1),
                width=width,
                height=between(rng, 1, 2.5),
            )
        if self.echo.dense_reverberation:
            self._draw_etched_glow(strength, near_tip)

    def _draw_glints(self, strength: np.ndarray, near_tip: np.ndarray) -> None:
        rng, trace = self.rng, self.trace
        swell_px = between(rng, 0.5, 5)
        scatter_rows = between(rng, 0.4, 2)
        count = min(int(trace.span / between(rng, 2, 7)) + 2, _MOST_GLINTS)
        for point in (rng.random(count) ** 1.3 * _POINTS).astype(int):
            size_px = swell_px * near_tip[point]
            row = trace.rows[point] + scatter_rows * rng.normal()
            self.canvas.spot(
                trace.columns[point],
                row + size_px * between(rng, -0.7, 2.5),
                strength=strength[point] * log_between(rng, 0.35, 0.85),
                width=between(rng, 1, 2.6) + size_px * rng.random(),
                height=0.9 + 0.2 * size_px,
            )

    def _draw_etched_glow(self, strength: np.ndarray, near_tip: np.ndarray) -> None:
        """Dense reverberation that starts some way beneath the shaft."""
        rng = self.rng
        px_back = self.share_back * self.trace.span
        streaks = uneven_gain(
            rng, px_back, depth=between(rng, 0.2, 0.6), period=between(rng, 10, 30)
        )
        gap_rows = between(rng, 0, 20) * np.minimum(self.share_back * between(rng, 1, 5), 1)
        top = self.trace.moved(rows=gap_rows)
        glow = strength * self.echo.dense_reverberation * streaks * (0.25 + 0.3 * near_tip)
        reach_rows = log_between(rng, 40, 500)
        for onset_rows in (0.0, between(rng, 5, 25)):
            self.canvas.dense_reverberation(top.moved(rows=onset_rows), glow, reach_rows)
