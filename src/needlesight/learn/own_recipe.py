"""How our network is trained: from pretrained features, on from a model, or adapted to a user."""

from copy import deepcopy
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from needlesight.core import model
from needlesight.learn import export
from needlesight.learn.data import Batch, HardNegatives
from needlesight.learn.losses import proposal_loss, refiner_loss
from needlesight.learn.muon import Muon
from needlesight.learn.network import Network, Outputs, RefinerAlone
from needlesight.learn.recipe import Progress, Recipe, low_precision
from needlesight.learn.refiner import CONTEXT_CHANNELS, CONTEXT_SIZE

_WARM_UP_STEPS = 60
_DECAY_SHARE = 0.7  # of a run, over which the learning rate falls to nothing
_KERNEL_RATE = 3e-3
_OTHER_RATE = 2e-3
_BACKBONE_SHARE = 0.3  # of those rates, so that the pretrained features are bent and not lost
_KERNEL_DECAY = 0.05
_OTHER_DECAY = 0.01
_LARGEST_GRADIENT = 5.0  # the norm of them all
_STEP_PULL = 0.02  # of the way back to the starting weights, a step, at a rate of 1
_LAST_PULL = 0.3  # the same, once, at the end


class OwnRecipe(Recipe):
    """The learning rate warms up, holds, then falls to nothing by the end.

    Args:
        start: a model to go on from, or None for the pretrained backbone alone.
        rate: multiplies the usual learning rates.
        adapt: the model knows much tissue that it will not see again. So it keeps its batch
            statistics, and its weights are pulled back to where they began: a little at each step,
            and more at the end.
        backgrounds: how many the training data has.
    """

    network: Network
    hard_negatives: HardNegatives
    batch_size = 32
    parallel = True

    def __init__(
        self, start: Path | None, rate: float, adapt: bool = False, backgrounds: int = 0
    ) -> None:
        super().__init__()
        self.rate = rate
        self._start = onnx.load(start) if start else None
        if start:
            self.network = export.load(start)
        else:
            self.network = Network()
            self.network.proposal.backbone.load_pretrained()
        self.network.train(not adapt)
        self.origin = deepcopy(self.network).requires_grad_(False) if adapt else None
        self.hard_negatives = HardNegatives(backgrounds)

    def make_optimizers(self) -> list[torch.optim.Optimizer]:
        """Muon for the kernels, where it gets much further than Adam in a short run."""
        weights = {name: w for name, w in self.network.named_parameters() if w.requires_grad}
        kernels = {name: w for name, w in weights.items() if _is_full_kernel(name, w)}
        others = {name: w for name, w in weights.items() if name not in kernels}
        kernel_decay = 0.0 if self.origin else _KERNEL_DECAY
        muon = Muon(_groups(kernels, _KERNEL_RATE, kernel_decay))
        adam = torch.optim.AdamW(
            _groups(others, _OTHER_RATE, _OTHER_DECAY), betas=(0.9, 0.98), fused=True
        )
        self.optimizers: list[torch.optim.Optimizer] = [muon, adam]
        return self.optimizers

    def forward(self, batch: Batch, progress: Progress) -> Tensor:
        """The loss of both stages."""
        no_known_line = torch.zeros_like(batch.ends)
        with low_precision(batch):
            outputs = self.network(batch.images, batch.references, batch.hints, no_known_line)
        needle_log_odds = outputs.strips.detach()[:, :, model.TIP].flatten(1).logsumexp(1)
        self.hard_negatives.update(batch.backgrounds, needle_log_odds)
        first_stage = proposal_loss(outputs.maps, self.network.cells, batch)
        return first_stage + refiner_loss(outputs.lines, outputs.strips, batch)

    def update(self, progress: Progress) -> None:
        """As `Recipe.update`."""
        nn.utils.clip_grad_norm_(self.network.parameters(), _LARGEST_GRADIENT, foreach=True)
        warm_up = (progress.step + 1) / _WARM_UP_STEPS
        decay = (1 - progress.share) / _DECAY_SHARE
        rate = self.rate * min(warm_up, 1, decay)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["full_lr"] * rate
            optimizer.step()
        self.network.zero_grad()
        self._pull_back(_STEP_PULL * rate)

    def save(self, path: Path) -> None:
        """Write both stages, and the second alone."""
        self._pull_back(_LAST_PULL)
        if self._start:
            export.save_like(self.network, path, self._start)
            return
        frame = {
            "image": export.blank_image(),
            "reference": export.blank_image(),
            "hints": torch.zeros(1, model.HINTS),
        }
        context = torch.zeros(1, CONTEXT_CHANNELS, CONTEXT_SIZE, CONTEXT_SIZE)
        strip = {"context": context, "lines": torch.zeros(1, 1, 4)}
        whole = export.Graph(Network(), frame | {"known": torch.zeros(1, 4)}, Outputs._fields)
        refiner = export.Graph(RefinerAlone(), frame | strip, ["strips"])
        export.save(self.network, path, model.OURS, whole, refiner)

    @torch.no_grad()
    def _pull_back(self, share: float) -> None:
        if self.origin is None:
            return
        for weight, start in zip(self.network.parameters(), self.origin.parameters(), strict=True):
            weight.lerp_(start, share)


def _is_full_kernel(name: str, weight: Tensor) -> bool:
    """Whether it belongs to a convolution that mixes channels, and that batch norm follows."""
    return name.endswith((".0.weight", "conv.weight")) and weight.ndim == 4 and weight.shape[1] > 1


def _groups(weights: dict[str, nn.Parameter], rate: float, decay: float) -> list[dict[str, object]]:
    """An optimiser's groups: the pretrained backbone, and the rest."""
    backbone = [weight for name, weight in weights.items() if ".backbone." in name]
    rest = [weight for name, weight in weights.items() if ".backbone." not in name]
    return [
        {"params": backbone, "full_lr": rate * _BACKBONE_SHARE, "lr": 0.0, "weight_decay": 0.0},
        {"params": rest, "full_lr": rate, "lr": 0.0, "weight_decay": decay},
    ]
