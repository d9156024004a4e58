"""The likeliest CTC alignment of a sequence."""

import torch
import torch.nn.functional as F
from torch import Tensor


@torch.no_grad()
def best_alignment(
    scores: Tensor, frames: Tensor, tokens: Tensor, lengths: Tensor, blank: int = 0
) -> Tensor:
    """[B, T] symbols that collapse to the [B, L] tokens, which must fit their frames.

    `scores` [B, T, 1 + L] are the logits of the blank and of each token.
    """
    states = torch.arange(2 * tokens.shape[1] + 1, device=tokens.device)
    columns = (states + 1) // 2 * (states % 2)  # a blank before, between and after the tokens
    symbols = F.pad(tokens, (1, 0), value=blank)[:, columns]
    no_skip = symbols == F.pad(symbols, (2, 0), value=blank)[:, :-2]
    best = scores.new_full(symbols.shape, -torch.inf)
    best[:, 0], moves = 0, []
    for t, score in enumerate(scores[..., columns].unbind(1)):
        before = F.pad(best, (2, 0), value=-torch.inf)
        ways = best, before[:, 1:-1], before[:, :-2].masked_fill(no_skip, -torch.inf)
        reached, move = torch.stack(ways).max(0)
        going = (t < frames)[:, None]
        best = torch.where(going, reached + score, best)
        moves.append(move * going)

    last = 2 * lengths[:, None]
    other = (last - 1).clamp(min=0)
    state, path = torch.where(best.gather(1, other) > best.gather(1, last), other, last), []
    for move in reversed(moves):
        path.append(state)
        state = state - move.gather(1, state)
    return symbols.gather(1, torch.cat(path[::-1], 1))
