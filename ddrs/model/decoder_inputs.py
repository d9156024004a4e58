"""What a CTC decoder starts from: [B, S, D] states and their [B] lengths to [B, n S, D] frames."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ddrs.model.arrays import copied_state
from ddrs.model.plugins import UserClass, described


def stretch(encoded: Tensor, lengths: Tensor, frames: Tensor, size: int) -> Tensor:
    """[B, K, size, D]: each sentence's states, copied evenly over each of its [B, K] `frames`."""
    sentences, width, _ = encoded.shape
    t = torch.arange(size, device=encoded.device)
    copied = copied_state(t, lengths[:, None, None], frames[..., None].clamp(min=2))
    first = width * torch.arange(sentences, device=encoded.device)[:, None, None]
    return F.embedding(first + copied.clamp(max=width - 1), encoded.flatten(0, 1))


class Copy(nn.Module):
    """Shao et al.'s uniform copy."""

    def __init__(self, frames_per_token: int) -> None:
        super().__init__()
        self.n = frames_per_token

    def forward(self, encoded: Tensor, lengths: Tensor) -> Tensor:
        frames = self.n * lengths[:, None]
        return stretch(encoded, lengths, frames, self.n * encoded.shape[1]).flatten(0, 1)


class Split(nn.Linear):
    """Libovický and Helcl's state splitting: a projection of each state, cut into its frames."""

    def __init__(self, width: int, frames_per_token: int) -> None:
        super().__init__(width, frames_per_token * width)

    def forward(self, encoded: Tensor, lengths: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(encoded).view(len(encoded), -1, self.in_features)


class PluggedIn(nn.Module):
    """A user's own."""

    def __init__(self, origin: UserClass, width: int, frames_per_token: int) -> None:
        super().__init__()
        self.origin, self.n = origin, frames_per_token
        self.own = origin.build(width, frames_per_token)
        if not isinstance(self.own, nn.Module):
            raise origin.fault("must be a subclass of torch.nn.Module")

    def forward(self, encoded: Tensor, lengths: Tensor) -> Tensor:
        with self.origin.running():
            x = self.own(encoded, lengths)
        shape = [len(encoded), self.n * encoded.shape[1], encoded.shape[2]]
        if not isinstance(x, Tensor) or list(x.shape) != shape:
            wanted = f"[B, frames_per_token * S, D] = {shape}"
            raise self.origin.fault(f"must return a tensor of {wanted}, not {described(x)}")
        return x
