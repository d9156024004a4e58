"""A user's auxiliary loss, which sees the model's hidden states and is added to any objective."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor, nn

from ddrs.model.folder import Blueprint
from ddrs.model.plugins import UserClass, sentence_losses
from ddrs.model.transformer import Batch, LossOutput, Transformer
from ddrs.train.objectives import Objective


@dataclass(frozen=True)
class States:
    encoder: list[Tensor]  # [B, S, D] after each layer, and last the encoder's own output
    encoder_lengths: Tensor  # [B]
    decoder: list[Tensor]  # likewise
    frames: Tensor | None  # [B]; None for an autoregressive model
    output_weight: Tensor  # [V, D]


class AuxiliaryLoss(nn.Module):
    """A user's extra loss. Its parameters are trained and checkpointed, but not in the model."""

    def __init__(self, origin: UserClass, blueprint: Blueprint) -> None:
        super().__init__()
        self.origin, self.own = origin, origin.module(blueprint)

    def forward(
        self, objective: Objective, model: Transformer, batch: Batch, progress: float
    ) -> LossOutput:
        seen: dict[nn.Module, tuple[Tensor, Tensor | None]] = {}

        def keep(part: nn.Module, inputs: tuple[Any, ...], output: Tensor) -> None:
            mask = inputs[1] if inputs[1:] else None
            seen[part] = output, None if mask is None else mask.flatten(1).sum(1)

        stacks = [[*(x.own_layers or x.layers), x] for x in (model.encoder, model.decoder)]
        with ExitStack() as hooks:
            for part in stacks[0] + stacks[1]:
                hooks.enter_context(part.register_forward_hook(keep))
            output = objective(model, batch, progress)
        encoder, decoder = ([seen[part][0] for part in x if part in seen] for x in stacks)
        lengths: Any = [seen.get(x[-1], (None, None))[1] for x in stacks]
        states = States(encoder, lengths[0], decoder, lengths[1], model.output_weight)
        with self.origin.running():
            losses = self.own(states, batch, progress)
        loss = sentence_losses(self.origin, losses, len(batch.source)).sum()
        means = output.means | {"auxiliary_loss": loss.detach()}
        return replace(output, loss=output.loss + loss, means=means)
