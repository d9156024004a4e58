"""The first job of a run: is this machine fit to train on for days?"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from ddrs.config.models import KINDS
from ddrs.doctor import decoding, installation
from ddrs.doctor.runner import Mismatch, shown
from ddrs.errors import UserError
from ddrs.files import size_text
from ddrs.machine import Allocation, machine_label, require_gpus
from ddrs.metrics.needs import lacking_comet_model
from ddrs.workflow.estimates import CHECKED, Estimator, Rates
from ddrs.workflow.results import Plan, step_folder
from ddrs.workflow.sizes import Sizes
from ddrs.workflow.steps.base import Job, Step
from ddrs.workflow.steps.learned_metrics import CometStep
from ddrs.workflow.steps.models import TrainStep


def check_machine(plan: Plan, results: Path, gpus: int, threads: int = 1) -> list[str]:
    """What it found, line by line. It also measures how fast training will be."""
    folders = (step_folder(results, name) for name in plan.steps)
    steps = [folder.read() for folder in folders if folder.is_pending()]
    _require_comet_models(steps, results)
    lines = [f"machine: {machine_label()}", *_libraries(), *_gpus(gpus)]
    rates = Rates.of_this_machine(results, threads, device := "cuda" if gpus else "cpu")
    estimator = Estimator(
        results, lambda x: step_folder(results, x).stored(), rates, measure=True, plan=plan
    )
    lines.append(_disk(sum(estimator.sizes.disk(step.name) for step in steps), results))
    lines += _plugins(steps, results, estimator.sizes, device) + _engines(steps, device)
    estimator.costs(step.name for step in steps)
    rates.write(results / plan.name / CHECKED)
    return lines


def _require_comet_models(steps: list[Step], results: Path) -> None:
    """Check COMET's models. Its command may be in an environment that only its jobs get."""
    scored = (step for step in steps if isinstance(step, CometStep))
    models = {step.model_from(step_folder(results, step.name).path) for step in scored}
    for missing in filter(None, map(lacking_comet_model, models)):
        raise UserError(missing)


def _libraries() -> list[str]:
    lines = []
    for name in installation.LIBRARIES:
        try:
            lines.append(f"{name} {installation.library(name)['version']}")
        except (ImportError, OSError) as error:
            raise UserError(f"{name} does not load on this machine: {error}") from None
    return lines


def _gpus(count: int) -> list[str]:
    require_gpus(count)
    lines = []
    for index in range(count):
        try:
            lines.append(f"GPU {index}: {shown(installation.gpu(index))}")
        except (RuntimeError, Mismatch) as error:
            raise UserError(f"GPU {index} cannot multiply: {str(error).splitlines()[0]}") from None
    return lines or ["no GPU: this job was given none"]


def _engines(steps: list[Step], device: str) -> list[str]:
    """Translate in each engine that the run may use. The run falls back if one does not load."""
    shapes = [x.model for x in steps if isinstance(x, TrainStep) and x.model.traits.network]
    uses = {(shape.kind, one): None for shape in shapes for one in decoding.backends(shape, device)}
    lines = []
    with TemporaryDirectory() as scratch:
        kinds = {kind for kind, _ in uses}
        models = {kind: decoding.memorising_model(kind, Path(scratch, kind)) for kind in kinds}
        for kind, backend in uses:
            try:
                beam = 5 if KINDS[kind].autoregressive else 1
                decoding.translations(models[kind], decoding.MEMORISED, backend, beam)
                lines.append(f"{kind} models translate in {backend}")
            except Mismatch as error:
                raise UserError(f"{backend} translates wrongly: {error}") from None
            except (UserError, ModuleNotFoundError) as error:
                cause = str(error).removeprefix(f"cannot load {models[kind]}: ")
                if backend.engine == "torch":
                    raise UserError(cause) from None
                lines.append(f"warning: {kind} models will not use {backend}: {cause}")
    return lines


def _plugins(steps: list[Step], results: Path, sizes: Sizes, device: str) -> list[str]:
    """Try each model that has plug-ins, at its real size. `init_from`'s code has trained before."""
    tried: dict[str, list[str]] = {}
    for step in (x for x in steps if isinstance(x, TrainStep) and x.plugins):
        from ddrs.train.throughput import Probe

        shape = step.model
        if not shape.plugins.keys() <= step.plugins.keys():
            shape = shape.built_in()
        key = repr([shape, step.objective.kind, step.plugins])
        if key not in tried and shape.kind == step.model.kind:
            folder = step_folder(results, step.name)
            run = step.training_run(Job(folder.path, folder.output, Allocation()))
            workload = sizes.workload(step.corpus)
            Probe(shape, run.training, run.objective, workload, device, run.code).try_out()
            tried[key] = [f"{setting} {x.name}" for setting, x in step.plugins.items()]
    return [f"a model trains and translates with {', '.join(x)}" for x in tried.values()]


def _disk(needed: float, results: Path) -> str:
    free = shutil.disk_usage(results).free
    found = (
        f"{size_text(free)} free, and corpora, checkpoints and models will take {size_text(needed)}"
    )
    if free < needed:
        raise UserError(f"{results.absolute()} has {found}: make room, or use --directory")
    return f"disk: {found}"
