"""What every kind of model shares: the encoder, the decoder's layers and the embeddings.

A kind is a subclass in a module of its own, which adds its length rule, its loss and its search.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ddrs.errors import UserError
from ddrs.loss.projection import Sample
from ddrs.loss.selection import selected
from ddrs.model.folder import Blueprint
from ddrs.model.layers import KeyValueCache, Stack, padding_mask
from ddrs.model.plugins import UserClass
from ddrs.text.symbols import BLANK, END


@dataclass(frozen=True)
class Batch:
    source: Tensor  # [B, S]
    source_lengths: Tensor  # [B]
    references: Tensor  # [B, K, L]
    lengths: Tensor  # [B, K], -1 where a reference is absent
    tokens: int | None = None  # of all references, with end marks: the host's copy of that sum
    sample: Sample | None = None  # the subwords to score, under a sampled softmax


@dataclass(frozen=True)
class LossOutput:
    loss: Tensor  # summed over the sentences
    # Sums over the batch, for the log: `means` are shown per sentence, and `counts` as they are.
    means: dict[str, Tensor] = field(default_factory=dict)
    counts: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class SearchOptions:
    beam: int = 1
    length_penalty: float = 0.0
    allowed: Tensor | None = None  # [B, V], the subwords of each sentence's shortlist
    blank_penalty: float = 0.0
    # From the [B, beam, V] log-probabilities after [B x beam, L] tokens, to scores with an LM. The
    # list has the places of these B sentences in the batch.
    fuse: Callable[[Tensor, Tensor, list[int]], Tensor] | None = None


class Transformer(nn.Module):
    # Whether `forward(source, lengths)` does the same work for all inputs of one shape, so that a
    # CUDA graph can replay it.
    capturable = False

    def __init__(self, blueprint: Blueprint, dropout: float = 0.0) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.code: dict[str, UserClass] = {}  # the user's classes in it, by their settings
        shape = blueprint.architecture
        self.encoder = Stack(shape, blueprint.encoder_length, dropout, is_decoder=False)
        self.decoder = Stack(shape, self.max_positions(), dropout, is_decoder=True)
        rows = {"source": blueprint.source_vocabulary or blueprint.vocabulary} | self._tables()
        self.embeddings = nn.ParameterDict(
            [(name, nn.Parameter(torch.empty(count, shape.width))) for name, count in rows.items()]
        )
        self._initialise(self)

    def max_positions(self) -> int:
        """The length rule: how many positions the decoder has for the longest source."""
        return self.blueprint.max_steps

    def loss(self, batch: Batch, progress: float, settings: Any) -> LossOutput:
        """The loss of a batch.

        `progress` is t / T, and `settings` are this kind's from ddrs.config.objectives.
        """
        raise UserError(f"{type(self).__name__} has no method `loss`, so it cannot be trained")

    def search(self, source: Tensor, lengths: Tensor, options: SearchOptions) -> list[list[int]]:
        """Each sentence's translation."""
        raise UserError(f"{type(self).__name__} has no method `search`, so it cannot translate")

    def _tables(self) -> dict[str, int]:
        """The embedding tables beside the source's, and their rows."""
        shared = self.blueprint.architecture.shared_embeddings
        return {} if shared else {"output": self.blueprint.vocabulary}

    def _initialise(self, part: nn.Module) -> None:
        shape = self.blueprint.architecture
        for name, parameter in part.named_parameters():
            if name.endswith(("rate_logit", "mixing.weight")):  # their modules set these
                continue
            if name.endswith("bias"):
                nn.init.zeros_(parameter)
            elif parameter.dim() == 1:
                nn.init.ones_(parameter)
            elif shape.init == "normal":
                nn.init.normal_(parameter, std=0.02)
            elif name.startswith("embeddings") or name.endswith("positions"):
                nn.init.normal_(parameter, std=shape.width**-0.5)
            else:
                nn.init.xavier_uniform_(parameter)

    def _table(self, name: str) -> Tensor:
        return self.embeddings[name if name in self.embeddings else "source"]

    @property
    def output_weight(self) -> Tensor:
        return self._table("output")  # [V, D]

    def embed(self, tokens: Tensor, side: str) -> Tensor:
        return F.embedding(tokens, self._table(side)) * self.blueprint.architecture.width**0.5

    def encode(self, source: Tensor, lengths: Tensor) -> tuple[Tensor, list[KeyValueCache]]:
        """The [B, S + 1, D] states of the source with an end mark, and the decoder's view."""
        source = with_end(source, lengths)
        mask = padding_mask(lengths + 1, source.shape[1])
        encoded = self.encoder(self.embed(source, "source"), mask)
        return encoded, self.decoder.remember(encoded, mask)


def with_end(tokens: Tensor, lengths: Tensor) -> Tensor:
    """[..., L] padded tokens to [..., L + 1], with an end mark after each sequence."""
    return F.pad(tokens, (0, 1), value=BLANK).scatter_(-1, lengths[..., None], END)


def selection_counts(log_probs: Tensor) -> dict[str, Tensor]:
    """For `LossOutput.means`: how often each reference is the likeliest."""
    return {f"selected_{i}": n for i, n in enumerate(selected(log_probs), 1)}


def padded(sentences: Sequence[list[int]], device: torch.device | str) -> tuple[Tensor, Tensor]:
    """[B, L] ids, and their [B] lengths."""
    lengths = [len(ids) for ids in sentences]
    width = max(lengths)
    rows = [ids + [BLANK] * (width - len(ids)) for ids in sentences]
    return torch.tensor(rows, dtype=torch.long, device=device), torch.tensor(lengths, device=device)
