"""One Transformer with two decoders. Both return states, which `output_weight` makes logits of."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ddrs.corpus.symbols import BEGIN, BLANK, END
from ddrs.model.arrays import copied_state
from ddrs.model.folder import Blueprint
from ddrs.model.layers import Memory, Stack, padding_mask


class Transformer(nn.Module):
    def __init__(self, blueprint: Blueprint, dropout: float = 0.0) -> None:
        super().__init__()
        self.blueprint = blueprint
        shape = blueprint.architecture
        self.encoder = Stack(shape, blueprint.encoder_length, dropout, is_decoder=False)
        self.decoder = Stack(shape, blueprint.decoder_length, dropout, is_decoder=True)
        rows = {"source": blueprint.source_vocabulary or blueprint.vocabulary}
        if not shape.shared_embeddings:
            names = ["output"] if shape.kind == "ctc" else ["target", "output"]
            rows |= dict.fromkeys(names, blueprint.vocabulary)
        self.embeddings = nn.ParameterDict(
            [(name, nn.Parameter(torch.empty(count, shape.width))) for name, count in rows.items()]
        )
        self._initialise()

    def _initialise(self) -> None:
        shape = self.blueprint.architecture
        for name, parameter in self.named_parameters():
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

    def encode(self, source: Tensor, lengths: Tensor) -> tuple[Tensor, list[Memory]]:
        """The [B, S + 1, D] states of the source with an end mark, and the decoder's view."""
        source = with_end(source, lengths)
        mask = padding_mask(lengths + 1, source.shape[1])
        encoded = self.encoder(self.embed(source, "source"), mask)
        return encoded, self.decoder.remember(encoded, mask)


@dataclass
class Cache:
    """What each layer of the decoder attends to: per sentence, and per hypothesis."""

    source: list[Memory]
    past: list[Memory]

    def keep(self, hypotheses: Tensor, sentences: Tensor | None = None) -> None:
        for memory in self.past:
            memory.keep(hypotheses)
        if sentences is not None:
            for memory in self.source:
                memory.keep(sentences)


class Autoregressive(Transformer):
    def forward(self, source: Tensor, lengths: Tensor, targets: Tensor) -> Tensor:
        """[B, K, L + 1, D] states that predict the [B, K, L] targets and then the end mark."""
        _, memories = self.encode(source, lengths)
        previous = F.pad(targets, (1, 0), value=BEGIN).flatten(0, 1)
        states = self.decoder(self.embed(previous, "target"), source=memories)
        return states.unflatten(0, targets.shape[:2])

    def start(self, source: Tensor, lengths: Tensor, beam: int) -> Cache:
        """A cache for `beam` hypotheses of each sentence."""
        _, memories = self.encode(source, lengths)
        _, heads, _, size = memories[0].keys.shape
        nothing = memories[0].keys.new_empty(len(source) * beam, heads, 0, size)
        return Cache(memories, [Memory(nothing, nothing) for _ in memories])

    def step(self, tokens: Tensor, cache: Cache) -> Tensor:
        """Feed each hypothesis its latest token, and return the [N, V] logits of the next."""
        x = self.embed(tokens[:, None], "target")
        states = self.decoder(x, source=cache.source, past=cache.past)
        return F.linear(states[:, 0], self.output_weight)


class CTC(Transformer):
    def forward(self, source: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """[B, T, D] states, and each sentence's number of frames, which its own length decides."""
        encoded, memories = self.encode(F.pad(source, (1, 0), value=BEGIN), lengths + 1)
        sentences, width, _ = encoded.shape
        tokens = lengths[:, None] + 2  # with both marks
        frames = self.blueprint.architecture.frames_per_token * tokens
        t = torch.arange(self.blueprint.architecture.frames_per_token * width, device=source.device)
        copied = copied_state(t, tokens, frames)
        first = width * torch.arange(sentences, device=source.device)[:, None]
        x = F.embedding(first + copied.clamp(max=width - 1), encoded.flatten(0, 1))
        return self.decoder(x, padding_mask(frames[:, 0], len(t)), memories), frames[:, 0]


Model = Autoregressive | CTC


def build_model(blueprint: Blueprint, dropout: float = 0.0) -> Model:
    return (CTC if blueprint.architecture.kind == "ctc" else Autoregressive)(blueprint, dropout)


def with_end(tokens: Tensor, lengths: Tensor) -> Tensor:
    """[..., L] padded tokens to [..., L + 1], with an end mark after each sequence."""
    return F.pad(tokens, (0, 1), value=BLANK).scatter_(-1, lengths[..., None], END)
