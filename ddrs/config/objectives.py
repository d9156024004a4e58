"""The settings of each training objective, with only the fields that can change its result."""

from typing import Annotated, Any, Literal

from pydantic import Field

from ddrs.config.base import File, Settings
from ddrs.config.models import Architecture, Estimator, Reward, RewardReference, SelectionLoss


class CrossEntropy(Settings):
    """The objective of a model without frames. `loss` combines a sentence's references."""

    kind: Literal["cross_entropy"]
    label_smoothing: float
    loss: SelectionLoss = "sum"
    first_stage: float | None = None


class Selection(Settings):
    kind: Literal["selection"]
    loss: SelectionLoss
    first_stage: float | None = None
    glancing: bool = False


class NMLA(Settings):
    kind: Literal["nmla"]
    reference: RewardReference


class Reinforce(Settings):
    kind: Literal["reinforce"]
    samples: int
    estimator: Estimator
    reward: Reward = "bleu"
    reward_model: str | None = None  # a name on the hub, or a path from the step's folder
    reward_files: dict[str, str] = {}  # the checksums of a folder, by which it counts
    reference: RewardReference = "max"


class Plugin(Settings):
    """A class in a user's file."""

    kind: Literal["plugin"] = "plugin"
    file: File
    name: str  # with any arguments after it, as JSON


ObjectiveSettings = Annotated[
    CrossEntropy | Selection | Reinforce | NMLA | Plugin, Field(discriminator="kind")
]


def default_objective(
    model: Architecture, label_smoothing: float = 0, glancing: bool = False, **selection: Any
) -> CrossEntropy | Selection:
    """The settings of a kind's own loss. `selection` has `loss`, and perhaps `first_stage`."""
    selection = {"loss": "sum"} | selection
    if model.traits.has_frames:
        return Selection(kind="selection", glancing=glancing, **selection)
    return CrossEntropy(kind="cross_entropy", label_smoothing=label_smoothing, **selection)
