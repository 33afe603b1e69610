"""The networks of Gao et al. (2021), at the sizes of the model that they released."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from needlesight.learn.layers import convolution

_WIDTHS = (4, 8, 16, 32, 64)


def _level(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(convolution(inputs, width), convolution(width, width))


def _joined(coarse: Tensor, skip: Tensor) -> Tensor:
    return torch.cat([functional.interpolate(coarse, scale_factor=2.0), skip], 1)


class _Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.levels = nn.ModuleList(map(_level, (1, *_WIDTHS), _WIDTHS))

    def forward(self, x: Tensor) -> list[Tensor]:
        outputs: list[Tensor] = []
        for level in self.levels:
            outputs.append(level(functional.max_pool2d(outputs[-1], 2) if outputs else x))
        return outputs


class _UNet(nn.Module):
    """The last level exists once for each map."""

    def __init__(self, maps: int) -> None:
        super().__init__()
        self.encoder = _Encoder()
        self.up = nn.ModuleList(_level(3 * width, width) for width in _WIDTHS[-2:0:-1])
        self.heads = nn.ModuleList(nn.Sequential(_level(12, 4), nn.Conv2d(4, 1, 1)) for _ in range(maps))

    def forward(self, x: Tensor) -> tuple[list[Tensor], Tensor]:
        *skips, bottleneck = self.encoder(x)
        x = bottleneck
        for up in self.up:
            x = up(_joined(x, skips.pop()))
        x = _joined(x, skips.pop())
        return [head(x).float() for head in self.heads], bottleneck


class PaperNetwork(nn.Module):
    """One network for shaft, tip and presence, or a `separate` one for each."""

    def __init__(self, separate: bool = False) -> None:
        super().__init__()
        self.unets = nn.ModuleList([_UNet(1), _UNet(1)] if separate else [_UNet(2)])
        self.own_encoder = _Encoder() if separate else None
        self.presence = nn.Sequential(nn.MaxPool2d(2), nn.Flatten(), nn.Linear(4096, 8), nn.ReLU(), nn.Linear(8, 1))

    def maps(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Log odds of shaft and tip as two channels, and the bottleneck."""
        outputs = [unet(image / 255) for unet in self.unets]
        return torch.cat([each for maps, _ in outputs for each in maps], 1), outputs[0][1]

    def bottleneck(self, image: Tensor) -> Tensor:
        """What presence is read from. A shared encoder does not learn from presence."""
        if self.own_encoder:
            return self.own_encoder(image / 255)[-1]
        with torch.no_grad():
            return self.get_submodule("unets.0.encoder")(image / 255)[-1]

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        maps, shared = self.maps(image)
        return maps.sigmoid(), self.presence(self.bottleneck(image) if self.own_encoder else shared)


def discriminator(width: int) -> nn.Sequential:
    """From frame, shaft and tip to 32 × 32 log odds of being true labels. `width` is the first layer's."""
    layers: list[nn.Module] = []
    for n, stride in enumerate((2, 1, 2, 1, 2)):
        layers += [nn.Conv2d(width << n - 1 if n else 3, width << n, 3, stride, 1), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Conv2d(width << 4, 1, 3, padding=1))
