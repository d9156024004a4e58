"""Local mixing: a depthwise convolution over neighbouring positions, added to a block's input."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import once_differentiable


class LocalMixing(nn.Module):
    """The convolution. Its weights start at zero, and it reads zeros beyond the sentence."""

    def __init__(self, window: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(window, width))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """[B, S, D] from [B, S, D] and the [B, 1, 1, S] mask that is false at padding."""
        if self.training and x.is_cpu and x.dtype == self.weight.dtype:
            return _CompiledMixing.apply(x.contiguous(), self.weight, mask.sum(3).flatten())
        window, width = self.weight.shape
        # As an image one pixel high, [B, S, D] is already in the channels-last layout.
        image, kernel = (x * mask[:, 0].mT).mT[:, :, None], self.weight.T[:, None, None]
        return x + F.conv2d(image, kernel, padding=(0, window // 2), groups=width)[:, :, 0].mT


class _CompiledMixing(torch.autograd.Function):
    """Local mixing in numba. On a CPU, torch's would take a fifth of a small model's update."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, lengths: Tensor) -> Tensor:
        from ddrs.model.cpu_loops import mix

        ctx.save_for_backward(x, weight, lengths)
        return torch.from_numpy(mix(*(t.detach().numpy() for t in (x, weight, lengths))))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        from ddrs.model.cpu_loops import mix_back

        arrays = (t.detach().numpy() for t in (grad.contiguous(), *ctx.saved_tensors))
        return *map(torch.from_numpy, mix_back(*arrays)), None
