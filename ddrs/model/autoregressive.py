"""The autoregressive Transformer: the teacher, and the rival in speed."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ddrs.loss.projection import aligned
from ddrs.model.beam_search import beam_search
from ddrs.model.layers import KeyValueCache
from ddrs.model.likelihood import Forced, TeacherForced
from ddrs.model.transformer import Batch, SearchOptions, with_end
from ddrs.text.symbols import BEGIN


@dataclass
class DecoderCache:
    """What each layer of the decoder attends to: per sentence, and per hypothesis."""

    source: list[KeyValueCache]
    past: list[KeyValueCache]
    output_weight: Tensor  # aligned once, for all the steps

    def keep(self, hypotheses: Tensor, sentences: Tensor | None = None) -> None:
        for memory in self.past:
            memory.keep(hypotheses)
        if sentences is not None:
            for memory in self.source:
                memory.keep(sentences)


class Autoregressive(TeacherForced):
    def _tables(self) -> dict[str, int]:
        shape, tables = self.blueprint.architecture, super()._tables()
        if tables:
            tables = {"target": self.blueprint.vocabulary} | tables
        if shape.experts > 1:
            tables["experts"] = shape.experts  # each takes the place of the begin mark
        return tables

    def forward(
        self, source: Tensor, lengths: Tensor, targets: Tensor, experts: Tensor | None = None
    ) -> Tensor:
        """[B, K, L + 1, D] states that predict the [B, K, L] targets and then the end mark."""
        _, memories = self.encode(source, lengths)
        previous = F.pad(targets, (1, 0), value=BEGIN).flatten(0, 1)
        states = self.decoder(self._begun(self.embed(previous, "target"), experts), source=memories)
        return states.unflatten(0, targets.shape[:2])

    def _begun(self, x: Tensor, experts: Tensor | None = None) -> Tensor:
        """Replace each sequence's first input.

        In a mixture, a sequence begins with its expert's embedding: by default the first's.
        """
        if "experts" not in self.embeddings:
            return x
        ids = x.new_zeros(len(x), dtype=torch.long) if experts is None else experts.flatten()
        return torch.cat([self.embed(ids[:, None], "experts"), x[:, 1:]], 1)

    def force(self, batch: Batch, experts: Tensor | None = None) -> Forced:
        references, lengths = batch.references, batch.lengths
        if self.blueprint.architecture.right_to_left:
            references = _backwards(references, lengths)
        hidden = self(batch.source, batch.source_lengths, references, experts)
        targets = with_end(references, lengths.clamp(min=0))
        inside = torch.arange(targets.shape[2], device=targets.device) <= lengths[..., None]
        return Forced(hidden, self.output_weight, targets, inside, batch.tokens)

    def search(self, source: Tensor, lengths: Tensor, options: SearchOptions) -> list[list[int]]:
        return beam_search(self, source, lengths, options)

    def start(self, source: Tensor, lengths: Tensor, beam: int) -> DecoderCache:
        """A cache for `beam` hypotheses of each sentence."""
        _, memories = self.encode(source, lengths)
        _, heads, _, size = memories[0].keys.shape
        nothing = memories[0].keys.new_empty(len(source) * beam, heads, 0, size)
        return DecoderCache(
            memories,
            [KeyValueCache(nothing, nothing) for _ in memories],
            aligned(self.output_weight),
        )

    def step(self, tokens: Tensor, cache: DecoderCache) -> Tensor:
        """Feed each hypothesis its latest token, and return the [N, V] logits of the next."""
        x = self.embed(tokens[:, None], "target")
        if not cache.past[0].keys.shape[2]:
            x = self._begun(x)
        states = self.decoder(x, source=cache.source, past=cache.past)
        return F.linear(states[:, 0], cache.output_weight)[:, : self.blueprint.vocabulary]


def _backwards(references: Tensor, lengths: Tensor) -> Tensor:
    """Reverse each reference, and leave its padding at the end."""
    positions = torch.arange(references.shape[2], device=references.device)
    mirrored = lengths[..., None] - 1 - positions
    return references.gather(2, mirrored.where(mirrored >= 0, positions))
