"""Building blocks of both stages."""

from torch import Tensor, nn

Pair = tuple[int, int]


def convolution(
    inputs: int, outputs: int, kernel: Pair = (3, 3), stride: Pair = (1, 1), dilation: int = 1
) -> nn.Sequential:
    """Padded so that the output is the input's size over the stride. `dilation` is along the rows."""
    padding = ((kernel[0] - stride[0] + 1) // 2, dilation * ((kernel[1] - stride[1] + 1) // 2))
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, (1, dilation), bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Module):
    def __init__(self, width: int, kernel: Pair = (3, 3), dilation: int = 1) -> None:
        super().__init__()
        self.step = convolution(width, width, kernel, dilation=dilation)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.step(x)
