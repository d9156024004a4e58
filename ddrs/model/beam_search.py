"""Beam search for the autoregressive model, by fairseq's rules, and diverse beam search."""

from dataclasses import replace
from typing import Any, Protocol

import torch
from torch import Tensor

from ddrs.config.models import Choice
from ddrs.model.folder import Blueprint
from ddrs.model.transformer import SearchOptions
from ddrs.text.symbols import BEGIN, BLANK, END


class StepDecoder(Protocol):
    """A model, or several as one. The methods are those of `Autoregressive`."""

    blueprint: Blueprint

    def start(self, source: Tensor, lengths: Tensor, beam: int) -> Any: ...

    def step(self, tokens: Tensor, cache: Any) -> Tensor: ...


class Hamming:
    """Vijayakumar et al.'s penalty, for each earlier group's use of a subword at the same step."""

    def __init__(self, strength: float, source: Tensor, steps: int) -> None:
        self._strength, self._words = strength, source.new_empty(len(source), steps, 0)

    def open_group(self, beam: int) -> None:
        self._words = torch.nn.functional.pad(self._words, (beam, 0), value=BLANK)

    def penalise(self, log_probs: Tensor, live: list[int], step: int) -> None:
        words = self._words[live, step][:, None].expand(-1, log_probs.shape[1], -1)
        log_probs.scatter_add_(2, words, log_probs.new_full(words.shape, -self._strength))

    def note(self, words: Tensor, live: list[int], step: int) -> None:
        self._words[live, step, : words.shape[1]] = words


def beam_search(
    model: StepDecoder,
    source: Tensor,
    lengths: Tensor,
    options: SearchOptions,
    choice: Choice | None = None,
) -> list[list[int]]:
    """Each sentence's best translation, which is never empty.

    `choice` asks for a lower rank of the beam, which may be empty, or for a later diverse group.
    """
    rank, groups, hamming = 0, 1, None
    if choice and choice.method == "beam":
        rank = choice.index
        options = replace(options, beam=max(options.beam, choice.count))
    if choice and choice.method == "diverse_beam":
        assert choice.strength is not None
        groups = choice.index + 1
        hamming = Hamming(choice.strength, source, model.blueprint.max_steps)
    # No group depends on a later one, so one after another they find what they would in step.
    for _ in range(groups):
        found = _search(model, source, lengths, options, hamming)
    order = -1 if model.blueprint.architecture.right_to_left else 1
    return [ranked[rank][::order] if rank < len(ranked) else [] for ranked in found]


def _search(
    model: StepDecoder,
    source: Tensor,
    lengths: Tensor,
    options: SearchOptions,
    hamming: Hamming | None,
) -> list[list[list[int]]]:
    """Each sentence's hypotheses, the best first.

    A hypothesis among the `beam` best ends with an end mark or at its sentence's limit, and scores
    its log-probability over length ** length_penalty. A sentence leaves with `beam` of them.
    """
    beam, device, blueprint = options.beam, source.device, model.blueprint
    cache = model.start(source, lengths, beam)
    if hamming:
        hamming.open_group(beam)
    ended: list[list[tuple[float, list[int]]]] = [[] for _ in source]
    live = list(range(len(source)))  # B sentences, with `beam` rows each
    limits = torch.tensor([blueprint.output_limit(n) for n in lengths.tolist()], device=device)
    tokens = torch.full((len(source) * beam, 1), BEGIN, device=device)
    scores = torch.full((len(source), beam), -torch.inf, device=device)
    scores[:, 0] = 0

    while live:
        written = tokens.shape[1] - 1
        logits = model.step(tokens[:, -1], cache).view(len(live), beam, -1)
        logits[..., blueprint.unwritten] = -torch.inf
        if options.allowed is not None:
            logits.masked_fill_(~options.allowed[live, None], -torch.inf)
        log_probs = logits.log_softmax(2, torch.promote_types(logits.dtype, torch.float32))
        if options.fuse:
            log_probs = options.fuse(log_probs, tokens, live)
        if not written:
            log_probs[..., END] = -torch.inf
        if hamming:
            hamming.penalise(log_probs, live, written)
        # Twice the beam, so that enough go on even if the better half all end.
        scores, parents, words = _best_candidates(log_probs, scores, 2 * beam)
        parents += beam * torch.arange(len(live), device=device)[:, None]
        if hamming:
            hamming.note(words.where(scores.isfinite(), BLANK)[:, :beam], live, written)

        ends = (words == END) | (limits <= written + 1)[:, None]
        row, rank = (ends & scores.isfinite())[:, :beam].nonzero(as_tuple=True)
        finals = scores[row, rank] / (written + 1) ** options.length_penalty
        outputs = torch.cat([tokens[parents[row, rank], 1:], words[row, rank, None]], 1)
        for i, score, output in zip(row.tolist(), finals.tolist(), outputs.tolist(), strict=True):
            if len(ended[live[i]]) < beam:
                ended[live[i]].append((score, output[:-1] if output[-1] == END else output))

        scores, chosen = scores.masked_fill(ends, -torch.inf).topk(beam)
        parents, words = parents.gather(1, chosen), words.gather(1, chosen)
        possible = scores[:, 0].isfinite().tolist()
        going = [i for i, s in enumerate(live) if possible[i] and len(ended[s]) < beam]
        rows = None
        if len(going) < len(live):
            live, rows = [live[i] for i in going], lengths.new_tensor(going)
            scores, parents, words, limits = scores[rows], parents[rows], words[rows], limits[rows]
        cache.keep(parents.flatten(), rows)
        tokens = torch.cat([tokens[parents.flatten()], words.view(-1, 1)], 1)

    return [[ids for _, ids in sorted(found, key=lambda x: -x[0])] for found in ended]


def _best_candidates(
    log_probs: Tensor, scores: Tensor, count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The [B, count] best continuations: their scores, the hypotheses they extend, their words."""
    vocabulary = log_probs.shape[2]
    best, index = log_probs.add_(scores[..., None]).flatten(1).topk(count)
    return best, index // vocabulary, index % vocabulary
