"""ResNet-50 in plain PyTorch. Its parameters are named as in torchvision and timm, so that their weights load."""

from collections import OrderedDict

import torch
from torch import nn


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        outputs = 4 * width
        self.conv1, self.bn1 = _normalised_conv(inputs, width, size=1)
        self.conv2, self.bn2 = _normalised_conv(width, width, size=3, stride=stride)
        self.conv3, self.bn3 = _normalised_conv(width, outputs, size=1)
        self.downsample = nn.Identity()
        if inputs != outputs:
            self.downsample = nn.Sequential(*_normalised_conv(inputs, outputs, size=1, stride=stride))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        y = self.bn2(self.conv2(y)).relu_()
        return self.bn3(self.conv3(y)).add_(self.downsample(x)).relu_()


def _normalised_conv(inputs: int, outputs: int, size: int, stride: int = 1) -> tuple[nn.Module, nn.Module]:
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False), nn.BatchNorm2d(outputs)


def build() -> nn.Module:
    """Gives the network with random weights, which are the same in every replica."""
    torch.manual_seed(0)
    conv, norm = _normalised_conv(3, 64, size=7, stride=2)
    parts = OrderedDict(conv1=conv, bn1=norm, relu=nn.ReLU(inplace=True), maxpool=nn.MaxPool2d(3, 2, padding=1))
    channels = 64
    for stage, (width, depth, stride) in enumerate([(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)], start=1):
        blocks = [Bottleneck(channels, width, stride)]
        channels = 4 * width
        blocks += [Bottleneck(channels, width, 1) for _ in range(depth - 1)]
        parts[f"layer{stage}"] = nn.Sequential(*blocks)
    parts.update(avgpool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), fc=nn.Linear(channels, 1000))
    return nn.Sequential(parts).eval().requires_grad_(False)
