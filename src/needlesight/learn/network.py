"""The multi-task network: shaft, tip and presence, in two stages."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from needlesight.learn.scrutiny import Scrutiny
from needlesight.learn.survey import Survey, cell_centres, propose


class Outputs(NamedTuple):
    lines: Tensor
    strips: Tensor
    maps: Tensor  # the first stage's, for its losses


class Network(nn.Module):
    """Takes and gives what `core.model` describes."""

    cells: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.survey, self.scrutiny = Survey(), Scrutiny()
        self.register_buffer("cells", cell_centres(), persistent=False)

    def forward(self, image: Tensor, hints: Tensor, known: Tensor) -> Outputs:
        brightness = image.float() * (1 / 50)
        level = brightness.mean((2, 3), keepdim=True)
        maps, features = self.survey(brightness - level, hints)
        with torch.autocast(image.device.type, enabled=False):
            lines = propose(maps.detach(), self.cells, known)
        return Outputs(lines, self.scrutiny(brightness, level, maps.detach(), features, lines), maps)
