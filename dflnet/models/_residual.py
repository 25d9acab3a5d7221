"""The layers of `resnet`."""

from torch import Tensor, nn


class ResidualNetwork(nn.Module):
    def __init__(self, shape: tuple[int, ...], channels: list[int], blocks: int, classes: int) -> None:
        super().__init__()
        depth, side = channels[0], max(shape[1:])
        layers = [_convolution(shape[0], depth, 3), nn.ReLU()]
        for stage, width in enumerate(channels):
            for block in range(blocks):
                # Never down to one pixel, on which BatchNorm cannot train with a shard of one example.
                stride = 2 if stage and not block and side > 2 else 1
                layers.append(_Block(depth, width, stride))
                depth, side = width, (side + stride - 1) // stride
        self.features = nn.Sequential(*layers)
        self.classifier = nn.Linear(depth, classes)

    def forward(self, images: Tensor) -> Tensor:
        # A mean, since adaptive pooling has no deterministic gradient on CUDA.
        scores: Tensor = self.classifier(self.features(images).mean((2, 3)))
        return scores


class _Block(nn.Module):
    def __init__(self, depth: int, width: int, stride: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            _convolution(depth, width, 3, stride), nn.ReLU(), _convolution(width, width, 3)
        )
        self.shortcut = (
            nn.Identity() if (depth, stride) == (width, 1) else _convolution(depth, width, 1, stride)
        )

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.relu(self.residual(features) + self.shortcut(features))


def _convolution(depth: int, width: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(depth, width, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(width)
    )
