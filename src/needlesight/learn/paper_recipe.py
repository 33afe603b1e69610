"""The targets, losses and three-phase schedule of Gao et al. (2021)."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

from needlesight.core import model
from needlesight.core.defaults import DEFAULT_DISCRIMINATOR_WIDTH
from needlesight.learn import export
from needlesight.learn.data import Batch
from needlesight.learn.losses import gaussian
from needlesight.learn.paper_network import PaperNetwork, discriminator
from needlesight.learn.recipe import Progress, Recipe, low_precision

Phase = Literal["discriminator", "maps", "presence"]

# As published.
_EPOCHS = 30
_EPOCHS_WITHOUT_PRESENCE = 10
_DISCRIMINATOR_RATE = 1e-4
_MAPS_RATE = 2e-4
_PRESENCE_RATE = 5e-4
_PRESENCE_BATCHES = 2  # of ours, to make one of 16 frames
_SHAFT_WEIGHT = 0.5
_TIP_WEIGHT = 0.5
_ADVERSARIAL_WEIGHT = 0.2
_SHAFT_WIDTH_PX = 4.0
_TIP_SIGMA_PX = 3.0

# The published losses are sums, over pixels or over the discriminator's 32 × 32 patches. Ours are
# means, so this restores their balance. Without it the adversary outweighs the labels.
_PATCHES_A_PIXEL = 32**2 / model.SIZE**2

# Where the paper is silent.
_TIP_CLASS_FROM = 0.1  # of the Gaussian's peak
_TIMED_STEPS = 16  # in a phase, on a clock: few, so that every phase gets its share of any time


@dataclass(frozen=True)
class PaperSettings:
    """The defaults are the full method."""

    steering: bool = True
    adversary: bool = True
    separate: bool = False
    discriminator_width: int = DEFAULT_DISCRIMINATOR_WIDTH


class PaperRecipe(Recipe):
    """Each epoch trains the discriminator, then the maps, then presence.

    Args:
        settings: the full method or an ablation.
        steps: the batches in each phase of each epoch, or None where training goes by the clock.
        rate: multiplies the published learning rates of the discriminator and the maps. Presence
            keeps its own: at a higher one its few ReLUs die, and it gives one answer to all frames.
    """

    network: PaperNetwork
    batch_size = 8

    def __init__(self, settings: PaperSettings, steps: int | None, rate: float) -> None:
        super().__init__()
        self.settings = settings
        self.steps = steps
        self.rate = rate
        self.network = PaperNetwork(settings.separate)
        self.discriminator = discriminator(settings.discriminator_width)
        self._schedule = [phase for epoch in range(_EPOCHS) for phase in self._phases(epoch)]
        self._presence_batches = 0

    def total_steps(self, steps: int) -> int:
        """`steps` are those of one phase."""
        return steps * len(self._schedule)

    def phase_at(self, progress: Progress) -> Phase:
        """Which part is trained at this step."""
        if self.steps:
            return self._schedule[progress.step // self.steps]
        phases = self._phases(epoch=int(progress.share * _EPOCHS))
        return phases[progress.step // _TIMED_STEPS % len(phases)]

    def loss_name(self, progress: Progress) -> str:
        """Each phase has a curve."""
        return self.phase_at(progress)

    def make_optimizers(self) -> list[torch.optim.Optimizer]:
        """One for each phase."""
        weights = self.network.named_parameters()
        presence = [weight for name, weight in weights if not name.startswith("unets")]
        adam = partial(torch.optim.Adam, fused=True)
        self.optimizers = {
            "discriminator": adam(self.discriminator.parameters(), self.rate * _DISCRIMINATOR_RATE),
            "maps": adam(self.network.unets.parameters(), self.rate * _MAPS_RATE),
            "presence": adam(presence, _PRESENCE_RATE),
        }
        return list(self.optimizers.values())

    def forward(self, batch: Batch, progress: Progress) -> Tensor:
        """The loss of this step's phase."""
        phase = self.phase_at(progress)
        self.network.unets.train(phase != "presence")
        self.discriminator.requires_grad_(phase == "discriminator")
        with low_precision(batch):
            if phase == "discriminator":
                return self._discriminator_loss(batch)
            if phase == "maps":
                return self._maps_loss(batch)
            return self._presence_loss(batch)

    def update(self, progress: Progress) -> None:
        """As `Recipe.update`, but presence gathers its gradients over a larger batch."""
        phase = self.phase_at(progress)
        if phase == "presence":
            self._presence_batches += 1
            if self._presence_batches % _PRESENCE_BATCHES:
                return
        self.optimizers[phase].step()
        self.optimizers[phase].zero_grad()

    def save(self, path: Path) -> None:
        """As `Recipe.save`."""
        kind = model.PAPER if self.settings.steering else model.PAPER_UNSTEERED
        fresh = PaperNetwork(self.settings.separate)
        graph = export.Graph(fresh, {"image": export.blank_image()}, ["maps", "presence"])
        export.save(self.network, path, kind, graph)

    def _phases(self, epoch: int) -> list[Phase]:
        phases: list[Phase] = ["discriminator", "maps"] if self.settings.adversary else ["maps"]
        if epoch >= _EPOCHS_WITHOUT_PRESENCE:
            phases.append("presence")
        return phases

    def _discriminator_loss(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            log_odds, _ = self.network.maps(batch.images)
        on_truth = self._adversarial_loss(batch, targets(batch.ends, batch.present), as_true=True)
        on_found = self._adversarial_loss(batch, log_odds.sigmoid(), as_true=False)
        return (on_truth + on_found) / 2

    def _maps_loss(self, batch: Batch) -> Tensor:
        log_odds, _ = self.network.maps(batch.images)
        found = log_odds.sigmoid()
        true_shaft, true_tip = targets(batch.ends, batch.present).unbind(1)
        loss = _SHAFT_WEIGHT * shaft_loss(log_odds[:, 0], true_shaft)
        loss = loss + _TIP_WEIGHT * tip_loss(found[:, 1], true_tip)
        if self.settings.adversary:
            adversarial_loss = self._adversarial_loss(batch, found, as_true=True)
            loss = loss + _ADVERSARIAL_WEIGHT * _PATCHES_A_PIXEL * adversarial_loss
        return loss

    def _presence_loss(self, batch: Batch) -> Tensor:
        log_odds = self.network.presence(self.network.bottleneck(batch.images))[:, 0]
        return functional.binary_cross_entropy_with_logits(log_odds.float(), batch.present)

    def _adversarial_loss(self, batch: Batch, maps: Tensor, as_true: bool) -> Tensor:
        """How far the discriminator is from taking `maps` for true labels, or for false ones."""
        shown = torch.cat([batch.images / 255, maps], 1)
        log_odds = self.discriminator(shown.contiguous(memory_format=torch.channels_last)).float()
        answers = torch.full_like(log_odds, as_true)
        return functional.binary_cross_entropy_with_logits(log_odds, answers)


def targets(ends: Tensor, present: Tensor) -> Tensor:
    """(batch, 2, row, column): the shaft's mask and the tip's Gaussian. Inputs are a `Batch`'s."""
    pixels = torch.arange(model.SIZE, device=ends.device)
    tip_x, tip_y, tail_x, tail_y = ends.T[:, :, None, None]
    x, y = pixels - tip_x, pixels[:, None] - tip_y
    back_x, back_y = tail_x - tip_x, tail_y - tip_y
    share_back = ((x * back_x + y * back_y) / (back_x**2 + back_y**2)).clamp(0, 1)
    from_shaft = torch.hypot(x - share_back * back_x, y - share_back * back_y)
    shaft = from_shaft <= _SHAFT_WIDTH_PX / 2
    tip = gaussian(x**2 + y**2, _TIP_SIGMA_PX)
    return torch.stack([shaft, tip], 1) * present[:, None, None, None]


def shaft_loss(log_odds: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy in which shaft and background weigh the same. Maps are (batch, row, column)."""
    weights = model.SIZE**2 / (2 * _class_sizes(truth > 0.5) + 1)
    return functional.binary_cross_entropy_with_logits(log_odds, truth, weights)


def tip_loss(found: Tensor, truth: Tensor) -> Tensor:
    """Squared error, weighted up around the tip. Maps are (batch, row, column), from 0 to 1."""
    sizes = _class_sizes(truth > _TIP_CLASS_FROM)
    weights = (model.SIZE**2 + sizes) / sizes
    return (weights * (found - truth).square()).mean()


def _class_sizes(foreground: Tensor) -> Tensor:
    """For each pixel, how many pixels of its frame are in its class."""
    count = foreground.sum((1, 2), keepdim=True)
    return torch.where(foreground, count, model.SIZE**2 - count)
