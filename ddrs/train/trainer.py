"""One update: accumulate the gradient over micro-batches, and step."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import torch

from ddrs.corpus.store import Corpus
from ddrs.errors import UserError
from ddrs.experiment.schema import Training
from ddrs.model.transformer import Model
from ddrs.train import schedule
from ddrs.train.batches import Batches
from ddrs.train.hardware import has_bfloat16
from ddrs.train.objectives import Objective


@dataclass
class Tally:
    """Sums over some updates."""

    sentences: int = 0
    source_tokens: int = 0
    reference_tokens: float = 0.0
    loss: float = 0.0
    means: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)


class Trainer:
    def __init__(
        self,
        model: Model,
        objective: Objective,
        corpus: Corpus,
        training: Training,
        micro_batch_tokens: int,
    ) -> None:
        self.model = model
        self._objective, self._training = objective, training
        self._micro_batch_tokens = micro_batch_tokens
        self._batches = Batches(corpus, training.tokens_per_update, training.seed)
        self.device = model.output_weight.device
        self.mixed = training.precision == "mixed" and has_bfloat16(self.device)
        self.optimiser = torch.optim.AdamW(
            model.parameters(),
            betas=(0.9, 0.98),
            eps=1e-8,
            weight_decay=training.weight_decay,
            fused=True,
        )

    def update(self, number: int, tally: Tally) -> None:
        """Make the update of that number, counted from 1, and add it to `tally`."""
        # With a seed of its own, an update is the same after a resume as it would have been.
        seed = np.random.SeedSequence(self._training.seed, spawn_key=[number]).generate_state(1)[0]
        generator = torch.cuda if self.device.type == "cuda" else torch.default_generator
        generator.manual_seed(int(seed))

        buckets = self._batches.buckets(number)
        sentences = np.concatenate(buckets)
        # The whole update's tokens, so that the gradient does not depend on how it is split.
        tokens = max(1.0, self._batches.reference_tokens(sentences))
        progress = schedule.progress(self._training, number)

        self.optimiser.zero_grad()
        outcomes = []
        for bucket in buckets:
            for batch in self._batches.micro_batches(bucket, self._micro_batch_tokens, self.device):
                with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed):
                    outcomes.append(self._objective(self.model, batch, progress))
                (outcomes[-1].loss / tokens).backward()

        loss = sum(outcome.loss.item() for outcome in outcomes)
        if not np.isfinite(loss):
            raise UserError(
                f"the loss is {loss} at update {number}: lower learning_rate or lengthen warmup"
            )
        self.optimiser.param_groups[0]["lr"] = schedule.learning_rate(self._training, number)
        self.optimiser.step()

        tally.sentences += len(sentences)
        tally.source_tokens += self._batches.source_tokens(sentences)
        tally.reference_tokens += tokens
        tally.loss += loss
        for outcome in outcomes:
            tally.means.update({name: value.item() for name, value in outcome.means.items()})
            tally.counts.update({name: value.item() for name, value in outcome.counts.items()})
