"""Training for a set time."""

import logging
import os
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import lightning
import torch
from torch.utils.data import DataLoader

from needlesight.learn.data import Batch, SimulatedBatches
from needlesight.learn.export import Exporter, load
from needlesight.learn.losses import scrutiny_loss, survey_loss
from needlesight.learn.network import Network
from needlesight.sim.backgrounds import Backgrounds

CHECKPOINT_EVERY_S = 60
_BATCH = 48


@dataclass(frozen=True)
class Schedule:
    """The learning rate warms up, holds at `rate` times its usual value, then falls to nothing by the end."""

    minutes: float
    rate: float = 1.0
    seed: int = 0
    processes: int = 1


class _Task(lightning.LightningModule):
    def __init__(
        self, network: Network, backgrounds: Backgrounds, schedule: Schedule, checkpoint: Callable[[int, float], None]
    ) -> None:
        super().__init__()
        self.network, self.backgrounds, self.schedule, self.checkpoint = network, backgrounds, schedule, checkpoint
        self.automatic_optimization = False
        self.started = self.saved = 0.0
        self.frames = 0
        self.recent: list[float] = []

    def _loss(self, batch: Batch) -> torch.Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=_fast_bfloat16(self.device)):
            lines, strips, maps = self.network(batch.images, batch.hints, torch.zeros_like(batch.ends))
        truth = batch.ends, batch.present
        return survey_loss(maps, self.network.cells, *truth) + scrutiny_loss(lines, strips, *truth)

    def train_dataloader(self) -> DataLoader[Batch]:
        batches = SimulatedBatches(
            self.backgrounds, (self.schedule.seed, self.global_rank), _BATCH // self.trainer.world_size
        )
        return DataLoader(batches, batch_size=None, num_workers=0 if self.device.type == "cpu" else os.cpu_count() or 1)

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        # Muon gets much further than Adam in a short run. It wants matrices, so it is given flat views of the kernels.
        named = dict(self.network.named_parameters())
        kernels = {n: p for n, p in named.items() if n.endswith(".0.weight") and p.ndim == 4}
        self.views = [(kernel, _flat(kernel.detach())) for kernel in kernels.values()]
        muon = torch.optim.Muon([view for _, view in self.views], 4e-3, 0.05, adjust_lr_fn="match_rms_adamw")
        adam = torch.optim.AdamW([p for n, p in named.items() if n not in kernels], 3e-3, (0.9, 0.98), fused=True)
        return [muon, adam]

    def training_step(self, batch: Batch) -> None:
        loss = self._loss(batch)
        self.network.zero_grad()
        self.manual_backward(loss)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 5.0, foreach=True)
        for kernel, view in self.views:
            assert kernel.grad is not None
            view.grad = _flat(kernel.grad)
        now = float(self.trainer.strategy.reduce(torch.tensor(time.time(), dtype=torch.float64)))  # one clock for all
        if not self.frames:
            self.started = self.saved = now
        self.frames += _BATCH
        left = 1 - (now - self.started) / (60 * self.schedule.minutes)
        rate = self.schedule.rate * max(min(self.frames / 3000, 1, left / 0.7), 0)
        for optimizer in self.trainer.optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * rate
            optimizer.step()
        self.recent.append(loss.item())
        if left <= 0 or now - self.saved > CHECKPOINT_EVERY_S:
            self.checkpoint(self.frames, sum(self.recent) / len(self.recent))
            self.saved, self.recent = now, []
        self.trainer.should_stop = left <= 0


def _flat(kernel: torch.Tensor) -> torch.Tensor:
    """A matrix that shares a channels-last kernel's memory."""
    return kernel.permute(0, 2, 3, 1).flatten(1)


def _fast_bfloat16(device: torch.device) -> bool:
    return _CPU_BFLOAT16 if device.type == "cpu" else device.type == "cuda"


_CPU_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()


def train(
    backgrounds: Backgrounds, out: Path, schedule: Schedule, start: Path | None, report: Callable[[int, float], object]
) -> None:
    """Train from `start`, or from scratch. `out` is rewritten, and `report` told frames and loss, once a minute."""
    torch.manual_seed(schedule.seed)
    torch.set_num_threads(1)  # a network this small gains more from processes than from threads
    torch.set_flush_denormal(True)
    network = load(start) if start else Network()
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    exporter = Exporter()

    def checkpoint(frames: int, loss: float) -> None:
        if trainer.is_global_zero:
            exporter.save(network, out)
            report(frames, loss)

    processes = 1 if torch.cuda.is_available() else schedule.processes
    for chatty in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = lightning.Trainer(
            accelerator="cuda" if torch.cuda.is_available() else "cpu",
            devices=processes,
            strategy="ddp_fork" if processes > 1 else "auto",
            max_epochs=1,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(_Task(network, backgrounds, schedule, checkpoint))
