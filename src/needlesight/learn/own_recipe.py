"""How our network is trained, from nothing or from a model."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path

import torch
from torch import Tensor, nn

from needlesight.core import model
from needlesight.learn.data import Batch
from needlesight.learn.export import Exporter, load
from needlesight.learn.losses import scrutiny_loss, survey_loss
from needlesight.learn.network import Network, Outputs
from needlesight.learn.recipe import Moment, Recipe, low_precision

_WARM_UP_STEPS = 60
_TETHER = 0.02  # of the way back to the starting weights, a step, at a rate of 1


class OwnRecipe(Recipe):
    """The learning rate warms up, holds at `rate` times its usual value, then falls to nothing by the end.

    A model that is being adapted knows much tissue that it will not see again. So it keeps its batch statistics,
    and its weights are drawn back to where they began: a little at each step, and more at the end.
    """

    network: Network
    batch_size, parallel = 48, True

    def __init__(self, start: Path | None, rate: float) -> None:
        super().__init__()
        self.network, self.rate = load(start) if start else Network(), rate
        self.origin = deepcopy(self.network).requires_grad_(False) if start else None

    def exporter(self) -> Exporter:
        inputs = {"hints": torch.zeros(1, 3), "known": torch.zeros(1, 4)}
        return Exporter(Network(), inputs, Outputs._fields, model.OURS)

    def make_optimizers(self) -> list[torch.optim.Optimizer]:
        # Muon gets much further than Adam in a short run. It wants matrices, so it is given flat views of the kernels.
        named = dict(self.network.named_parameters())
        kernels = {n: p for n, p in named.items() if n.endswith(".0.weight") and p.ndim == 4}
        self.views = [(kernel, _flat(kernel.detach())) for kernel in kernels.values()]
        decay = 0 if self.origin else 0.05
        self.optimizers: list[torch.optim.Optimizer] = [
            torch.optim.Muon([view for _, view in self.views], 4e-3, decay, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW([p for n, p in named.items() if n not in kernels], 3e-3, (0.9, 0.98), fused=True),
        ]
        return self.optimizers

    def loss(self, batch: Batch) -> Tensor:
        with low_precision(batch):
            lines, strips, maps = self.network(batch.images, batch.hints, torch.zeros_like(batch.ends))
        truth = batch.ends, batch.present
        return survey_loss(maps, self.network.cells, *truth) + scrutiny_loss(lines, strips, *truth)

    def learn(self, batch: Batch, moment: Moment, backward: Callable[..., None]) -> tuple[str, Tensor]:
        self.network.train(self.origin is None)
        loss = self.loss(batch)
        self.network.zero_grad()
        backward(loss)
        nn.utils.clip_grad_norm_(self.network.parameters(), 5.0, foreach=True)
        for kernel, view in self.views:
            assert kernel.grad is not None
            view.grad = _flat(kernel.grad)
        rate = self.rate * min((moment.step + 1) / _WARM_UP_STEPS, 1, (1 - moment.progress) / 0.7)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * rate
            optimizer.step()
        self._draw_back(_TETHER * rate)
        return "loss", loss

    def finished(self) -> Network:
        self._draw_back(0.3)
        return self.network

    def _draw_back(self, share: float) -> None:
        if self.origin:
            for weight, origin in zip(self.network.parameters(), self.origin.parameters(), strict=True):
                weight.data.lerp_(origin, share)


def _flat(kernel: Tensor) -> Tensor:
    """A matrix that shares a channels-last kernel's memory."""
    return kernel.permute(0, 2, 3, 1).flatten(1)
