"""Models, and how they are trained and decoded."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from ddrs.config.base import File, Probability, Settings, Share, Words
from ddrs.config.plugins import Pluggable, or_plugin


def _window(size: int) -> int:
    if size not in (0, 3, 5, 7, 9):
        raise ValueError("give 3, 5, 7 or 9 positions, or 0 for none")
    return size


DIMENSIONS = ("width", "heads", "feedforward", "encoder_layers", "decoder_layers")
SIZES = {
    "tiny": (64, 4, 128, 2, 2),
    "small": (128, 4, 256, 2, 2),
    "medium": (256, 4, 1024, 3, 3),
    "base": (512, 8, 2048, 6, 6),
    "big": (1024, 16, 4096, 6, 6),
}


@dataclass(frozen=True)
class Kind:
    """What planning and the engines must know of a kind of model, without importing torch."""

    network: str | None = None  # its class, as module:name; a user's kind is in the user's file
    # It writes one subword per step. It can then have an ensemble, experts and a length penalty.
    autoregressive: bool = False
    # It outputs CTC frames. It can then have a decoder input, a blank penalty, an LM, fine-tuning.
    has_frames: bool = False


KINDS = {
    "autoregressive": Kind("ddrs.model.autoregressive:Autoregressive", autoregressive=True),
    "ctc": Kind("ddrs.model.ctc:CTC", has_frames=True),
    "vanilla": Kind("ddrs.model.vanilla:Vanilla"),
}
FRAME_SETTINGS = {"frames_per_token", "decoder_input"}  # which a model without frames ignores


class Architecture(Pluggable):
    """A Transformer. `size` names one of SIZES, and fills in the dimensions that are not given."""

    pluggable = ("kind", "decoder_input", "encoder_layer")

    kind: Annotated[str, or_plugin(*KINDS)] = "autoregressive"
    width: Annotated[int, Field(ge=4, multiple_of=2)]
    heads: PositiveInt
    feedforward: PositiveInt
    encoder_layers: PositiveInt
    decoder_layers: NonNegativeInt
    norm: Literal["pre", "post"] = "post"
    activation: Literal["relu", "gelu"] = "relu"
    positions: Literal["sinusoidal", "learned"] = "sinusoidal"
    shared_embeddings: bool = True
    init: Literal["xavier", "normal"] = "xavier"
    # The window of the encoder's depthwise convolutions.
    local_mixing: Annotated[int, AfterValidator(_window)] = 0
    frames_per_token: PositiveInt = 3
    decoder_input: Annotated[str, or_plugin("copy", "split")] = "copy"  # of a CTC model
    encoder_layer: Annotated[str | None, or_plugin()] = None
    # For an autoregressive model. A source of `references` sets these.
    right_to_left: bool = False
    experts: PositiveInt = 1
    concrete_dropout: bool = False

    @model_validator(mode="before")
    @classmethod
    def _expand_size(cls, value: Any) -> Any:
        if not isinstance(value, dict) or "size" not in value:
            return value
        given = dict(value)
        size = given.pop("size")
        if not isinstance(size, str) or size not in SIZES:
            raise ValueError(f"`size` must be one of {', '.join(SIZES)}, not {size!r}")
        return dict(zip(DIMENSIONS, SIZES[size], strict=True)) | given

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of heads {self.heads}")
        return self

    @model_validator(mode="after")
    def _only_ctc_needs_no_decoder(self) -> Self:
        if not self.decoder_layers and not self.traits.has_frames:
            raise ValueError("only a CTC model can have `decoder_layers: 0`")
        return self

    @property
    def traits(self) -> Kind:
        return KINDS.get(self.kind, Kind())

    @property
    def plugins(self) -> dict[str, re.Match[str]]:
        ignored = () if self.traits.has_frames else FRAME_SETTINGS
        return {name: match for name, match in super().plugins.items() if name not in ignored}


class Training(Pluggable):
    pluggable = ("optimiser", "auxiliary_loss")

    updates: PositiveInt
    tokens_per_update: PositiveInt
    learning_rate: PositiveFloat
    warmup: NonNegativeInt
    schedule: Literal["inverse_sqrt", "linear"] = "inverse_sqrt"
    dropout: Probability = 0.1
    weight_decay: NonNegativeFloat = 0.0
    checkpoints: PositiveInt = 10
    average: PositiveInt = 1
    precision: Literal["mixed", "float32"] = "mixed"
    optimiser: Annotated[str, or_plugin("adam", "muon")] = "adam"
    clip_norm: PositiveFloat | None = None  # of the gradient of the loss per reference subword
    auxiliary_loss: Annotated[str | None, or_plugin()] = None
    sampled_softmax: NonNegativeInt = 0  # subwords scored beside an update's own; 0 scores all
    adam_beta2: Probability = 0.98
    adam_epsilon: PositiveFloat = 1e-8
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 1

    @model_validator(mode="after")
    def _enough_checkpoints(self) -> Self:
        if self.average > self.checkpoints:
            raise ValueError(f"cannot average {self.average} of {self.checkpoints} checkpoints")
        return self


class Decoding(Settings):
    beam: PositiveInt = 1
    length_penalty: NonNegativeFloat = 0.6


SelectionLoss = Literal["annealed", "sum", "mid", "max"]
Reward = Literal["bleu", "gleu", "chrf", "meteor", "bertscore", "bleurt"]
RewardReference = Literal["max", "average", "random"]
Toolkit = Literal["ddrs", "fairseq"]
Estimator = Literal["best_sample", "leave_one_out"]


class Role(Settings):
    """A model, with its training and decoding settings."""

    model: Architecture
    training: Training
    decoding: Decoding = Decoding()
    label_smoothing: Probability = 0.1


class Teacher(Role):
    shards: PositiveInt = 1
    backend: Toolkit = "ddrs"

    @model_validator(mode="after")
    def _fairseq_can_build_it(self) -> Self:
        usual = self.model.traits.autoregressive and self.model.init == "xavier"
        if self.backend == "fairseq" and not usual:
            raise ValueError("fairseq trains only an autoregressive model with `init: xavier`")
        training = self.training
        if self.backend == "fairseq" and (self.model.plugins or training.plugins):
            raise ValueError("fairseq cannot use a plug-in: set `backend: ddrs`")
        ours = self.model.local_mixing or training.sampled_softmax or training.optimiser != "adam"
        if self.backend == "fairseq" and ours:
            raise ValueError(
                "with fairseq, set `local_mixing: 0`, `sampled_softmax: 0` and `optimiser: adam`"
            )
        return self


class ShortlistSize(Settings):
    frequent: NonNegativeInt = 1000
    per_token: NonNegativeInt = 50


LM_MEGABYTES = 12.0


class LanguageModel(Settings):
    """An n-gram model for the search. A weight that is not given is searched for."""

    order: Annotated[int, Field(ge=2, le=8)] = 4
    megabytes: PositiveFloat | None = LM_MEGABYTES  # it is pruned to fit; None keeps every n-gram
    features: bool = False  # whether the search also scores copies, the lexicon and repeats
    arpa: File | None = None
    alpha: NonNegativeFloat | None = None
    beta: Annotated[float, Field(ge=-50, le=50)] | None = None


def _number_or_auto(value: Any) -> Any:
    """Give one error message, where pydantic would give one for each member of the union."""
    with suppress(TypeError, ValueError):
        if value == "auto" or 0 <= float(value) <= 50:
            return value
    raise ValueError("give a number from 0 to 50, or `auto`")


class Student(Role):
    loss: Annotated[str, or_plugin(*get_args(SelectionLoss))] = "annealed"
    first_stage: Share = 2 / 3
    glancing: bool = False
    from_teacher: bool = False  # whether it starts from the weights of its first teacher
    blank_penalty: Annotated[float | Literal["auto"], BeforeValidator(_number_or_auto)] = 0.0
    shortlist: ShortlistSize | None = None
    lm: LanguageModel | None = None

    @model_validator(mode="after")
    def _lm_needs_a_search(self) -> Self:
        forwards = self.model.traits.autoregressive and not self.model.right_to_left
        if self.lm and not (forwards or (self.model.traits.has_frames and self.decoding.beam > 1)):
            raise ValueError(
                "`lm` needs a CTC model and a decoding.beam over 1, "
                "or an autoregressive model that writes from left to right"
            )
        return self

    @model_validator(mode="after")
    def _glancing_needs_a_decoder(self) -> Self:
        if self.glancing and not self.model.decoder_layers:
            raise ValueError("`glancing` needs a decoder, in which frames see each other")
        return self


class Finetune(Settings):
    objective: Literal["rl", "nmla", "none"] = "rl"
    samples: Annotated[int, Field(ge=2)] = 20
    estimator: Estimator = "best_sample"
    reward: Reward = "bleu"
    reward_model: Words | None = None  # for bertscore and bleurt: a name on the hub, or a folder
    reference: RewardReference = "max"
    training: Training


# Ways to get several translations from one model (Figure 2).
Method = Literal["beam", "diverse_beam", "hard_moe", "head_sampling", "concrete_dropout"]
# Ways to get several from a pretrained model.
Search = Literal["beam", "sampling", "diverse"]


class Choice(Settings):
    """One of the `count` translations that a method gets from one model."""

    method: Method
    index: int  # counted from 0
    count: int
    strength: float | None = None  # for diverse_beam
