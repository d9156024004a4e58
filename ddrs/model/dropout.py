"""Dropout whose masks are cheap on a CPU, where torch's own cost more than the layers between."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

LEVELS = 1 << 16


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return x
        if x.device.type != "cpu":
            return F.dropout(x, self.rate)
        # Each 64-bit draw decides four elements. The seed comes from torch, so its seed governs.
        generator = np.random.SFC64(int(torch.randint(1 << 62, ())))
        bits = generator.random_raw(-(-x.numel() // 4)).view(np.uint16)[: x.numel()]
        dropped = min(round(self.rate * LEVELS), LEVELS - 1)
        kept = torch.from_numpy((bits >= dropped).view(np.uint8)).view(x.shape)
        return x * kept.to(x.dtype).mul_(LEVELS / (LEVELS - dropped))
