"""Load a model into the fastest engine that works, among those that the caller allows."""

import logging
from dataclasses import replace
from pathlib import Path

from ddrs.decode.engines.backend import AUTO, Backend, Engine, backends_for
from ddrs.decode.strategy import Strategy
from ddrs.errors import UserError, install_hint
from ddrs.machine import available_cores, gpu_name
from ddrs.model.folder import ModelSettings
from ddrs.text.symbols import UNKNOWN

log = logging.getLogger(__name__)

COMPILER_HINT = "install a C compiler (GCC or Clang), and then install ddrs again"
STAND_INS = {"onnx", "ctranslate2"}  # for the native engine, where that is slow or not compiled
CHOICES = {
    "engine": (AUTO, "torch", "native", "onnx", "ctranslate2"),
    "device": (AUTO, "cpu", "cuda"),
    "precision": (AUTO, "int8", "float16", "float32"),
}


def load_engine(
    folder: Path,
    settings: ModelSettings,
    wanted: Backend,
    threads: int | None,
    strategy: Strategy | None = None,
) -> tuple[Engine, Backend]:
    """Load the first backend that works.

    `wanted` may have `auto` for any of its parts. A `strategy` replaces the folder's own.
    """
    strategy = strategy or Strategy.load(folder, settings)
    assert wanted.engine == "torch" or not (strategy.ensemble or strategy.choice)
    backends = allowed_backends(folder, settings, wanted)
    if any(backend.device == "cuda" for backend in backends) and not gpu_name():
        backends = [backend for backend in backends if backend.device == "cpu"]
        if not backends:
            raise UserError(f"{folder} needs a CUDA device to run as asked, and there is none")
    if any(backend.engine in STAND_INS for backend in backends) and _native_lacks_vectors():
        backends.sort(key=lambda one: one.device == "cpu" and one.engine not in STAND_INS)
    failures, missing = [], None
    for backend in backends:
        try:
            engine = _load(folder, settings, strategy, backend, threads or available_cores())
            list(engine.translate([[[UNKNOWN]]]))  # some libraries are missed only at first use
        except UserError:
            raise
        except ModuleNotFoundError as error:
            missing = error
            hint = COMPILER_HINT if backend.engine == "native" else install_hint(backend.engine)
            failures.append(f"{backend} needs {error.name}: {hint}")
        except Exception as error:  # the engines' own errors share no other base
            failures.append(f"{backend} failed: {' '.join(str(error).split())}")
        else:
            if failures:
                backend = replace(
                    backend, fallback=f"{backend} is used, since {'; '.join(failures)}"
                )
                log.warning("warning: %s", backend.fallback)
            return engine, backend
    raise UserError(f"cannot load {folder}: {'; '.join(failures)}") from missing


def allowed_backends(folder: Path, settings: ModelSettings, wanted: Backend) -> list[Backend]:
    """The backends that suit the model and the caller, fastest first. There is at least one."""
    for name, value in wanted.parts.items():
        if value not in CHOICES[name]:
            raise UserError(f"{name} must be one of {', '.join(CHOICES[name])}, not {value!r}")
    fast = backends_for(settings.blueprint.architecture, bool(settings.lm))
    exact = [replace(one, precision="float32") for one in fast if one.engine != "native"]
    possible = list(dict.fromkeys(fast + exact))
    if stored := settings.exported:
        engines = {"native", *STAND_INS} if stored.engine == "native" else {stored.engine}
        possible = [x for x in possible if x.engine in engines and x.precision == stored.precision]
    found: dict[tuple[str, str], Backend] = {}  # the first precision of each engine and device
    for one in possible:
        if all(value in (AUTO, getattr(one, name)) for name, value in wanted.parts.items()):
            found.setdefault((one.engine, one.device), one)
    if not found:
        asked = " ".join(value for value in wanted.parts.values() if value != AUTO)
        raise UserError(f"{folder} cannot run as {asked}, but as {', '.join(map(str, possible))}")
    # In float32, torch on a GPU is still ahead of any engine on a CPU.
    order = [(one.engine, one.device) for one in fast]
    return [found[key] for key in order if key in found]


def _native_lacks_vectors() -> bool:
    """Whether the native engine has only its portable path, which its stand-ins outrun."""
    from ddrs.decode.native.binding import paths

    try:
        return paths() == ["portable"]
    except (ModuleNotFoundError, OSError):  # loading it will say so
        return False


def _load(
    folder: Path, settings: ModelSettings, strategy: Strategy, backend: Backend, threads: int
) -> Engine:
    if backend.engine == "native":
        from ddrs.decode.engines.native_engine import NativeEngine

        return NativeEngine(folder, settings, strategy, threads)
    if backend.engine == "onnx":
        from ddrs.decode.engines.onnx_engine import OnnxEngine

        return OnnxEngine(folder, settings, strategy, backend, threads)
    if backend.engine == "ctranslate2":
        from ddrs.decode.engines.ct2_engine import CT2Engine

        return CT2Engine(folder, settings, strategy, backend, threads)
    assert backend.engine == "torch"
    from ddrs.decode.engines.torch_engine import TorchEngine

    return TorchEngine.load(folder, strategy, backend, threads)
