"""Which models each engine supports, on which device, and in what precision."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar, runtime_checkable

from ddrs.config.models import DIMENSIONS, FRAME_SETTINGS, Architecture
from ddrs.decode.batching import SourceBatch
from ddrs.decode.confidence import Scored as Scored
from ddrs.errors import UserError

AUTO = "auto"
Output = TypeVar("Output")


class Engine(Protocol):
    def translate(self, batches: Sequence[SourceBatch]) -> Iterator[list[int]]:
        """Each sentence's translation, in order. Several threads may call it at once."""

    def translate_with_scores(self, batches: Sequence[SourceBatch]) -> Iterator[Scored]:
        """The same translations, each with its confidence."""


@runtime_checkable
class Parallel(Protocol):
    """An engine that lends its threads, and whose output does not depend on the batch."""

    def side_by_side(
        self, work: Callable[[Engine, list[str]], Output], parts: Sequence[list[str]]
    ) -> Iterator[Output]:
        """Do the work on each part in one thread, with an engine that stays in that thread."""


@dataclass(frozen=True)
class Backend:
    engine: str = AUTO
    device: str = AUTO
    precision: str = AUTO
    fallback: str = field(default="", compare=False)  # why no faster engine is used, if one failed

    @property
    def parts(self) -> dict[str, str]:
        return {"engine": self.engine, "device": self.device, "precision": self.precision}

    def __str__(self) -> str:
        return f"{self.engine} {self.precision} on {self.device}"


# Fastest first. Each engine and device has its fast precision and, but for native, float32.
BACKENDS = [
    Backend("ctranslate2", "cuda", "float16"),
    Backend("torch", "cuda", "float16"),
    Backend("native", "cpu", "int8"),
    Backend("onnx", "cpu", "int8"),
    Backend("ctranslate2", "cpu", "int8"),
    Backend("torch", "cpu", "float32"),
]

# The values of each setting of Architecture that an engine implements. A setting that is not listed
# must have its default, so that a new one is refused until the engine has learned it.
ANY = None
Features = dict[str, set[str] | None]
_LAYERS: Features = dict.fromkeys([*DIMENSIONS, "init", "shared_embeddings"], ANY) | {
    "norm": {"pre", "post"},
    "activation": {"relu", "gelu"},
    "positions": {"sinusoidal", "learned"},
}
_CTC = _LAYERS | {"kind": {"ctc"}, "decoder_input": {"copy", "split"}}
_CTC |= dict.fromkeys(["frames_per_token", "local_mixing"], ANY)
_AUTOREGRESSIVE = _LAYERS | {"kind": {"autoregressive"}}
_AUTOREGRESSIVE |= dict.fromkeys(["right_to_left", "experts", "concrete_dropout"], ANY)
_AUTOREGRESSIVE |= dict.fromkeys(FRAME_SETTINGS, ANY)
SUPPORTED: dict[str, list[Features]] = {  # for each kind of model that the engine runs
    "native": [_CTC, _AUTOREGRESSIVE | {"local_mixing": ANY}],
    "onnx": [_CTC],
    "ctranslate2": [_AUTOREGRESSIVE],
}


def unsupported(engine: str, shape: Architecture) -> list[str]:
    """The model's settings that the engine cannot run. torch runs whatever it can build."""
    if engine == "torch":
        return []
    found, kinds = [], SUPPORTED[engine]
    features = next((one for one in kinds if one["kind"] == {shape.kind}), kinds[0])
    for name, setting in type(shape).model_fields.items():
        value, values = getattr(shape, name), features.get(name, {setting.default})
        if values is not ANY and value not in values:
            found.append(f"{name}: {value}")
    return found


def require_support(engine: str, shape: Architecture) -> None:
    if settings := unsupported(engine, shape):
        raise UserError(f"{engine} does not support a model with {', '.join(settings)}")


def backends_for(shape: Architecture, has_lm: bool) -> list[Backend]:
    """The backends that can run a model. CTranslate2's search takes no LM."""
    found = [one for one in BACKENDS if not unsupported(one.engine, shape)]
    return [one for one in found if not (has_lm and one.engine == "ctranslate2")]


def threads_per_sentence(width: int, threads: int) -> int:
    """How many share a lone sentence. A narrow model's products are too small to share."""
    return max(1, min(threads, width**2 >> 15))
