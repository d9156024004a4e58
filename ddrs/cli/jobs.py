"""The commands that the workflow's rules call. They read step.json or plan.json, never a config."""

import logging
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Option

from ddrs import __version__
from ddrs.errors import UserError
from ddrs.files import atomic_folder, write_json
from ddrs.progress import log_to

if TYPE_CHECKING:
    from ddrs.experiment.results import StepFolder
    from ddrs.experiment.steps import Step

Entry = TypeVar("Entry")
PlanFile = Annotated[Path, Argument(metavar="PLAN", help="results/NAME/plan.json")]
LogFile = Annotated[Path | None, Option(help="Also write messages to this file.")]

MICRO_BATCH_TOKENS = 8192
RECORD_FORMAT = 1


def run_step(
    path: Annotated[Path, Argument(metavar="STEP", help="A folder in results/steps.")],
    threads: Annotated[int | None, Option(min=1, help="CPU threads, if not all.")] = None,
    micro_batch_tokens: Annotated[
        int, Option(min=1, help="Most tokens in one pass of training. Lower it to save memory.")
    ] = MICRO_BATCH_TOKENS,
    log: LogFile = None,
) -> None:
    """Run one step, whose inputs must be there. Training resumes where it stopped."""
    from ddrs.experiment.machine import machine_label
    from ddrs.experiment.results import StepFolder

    log_to(log)
    if threads:  # torch reads these when it is imported
        os.environ.update(OMP_NUM_THREADS=str(threads), MKL_NUM_THREADS=str(threads))
    folder = StepFolder(Path(os.path.normpath(path.absolute())))
    step = folder.read()
    if folder.output.exists():
        logging.getLogger(__name__).info("%s has already finished", path)
        return
    for name in step.needs:
        if not folder.output_of(name).exists():
            raise UserError(f"{path} needs the step {name}, which has not finished: run it first")

    started = time.perf_counter()
    with atomic_folder(folder.output) as output:
        _run(step, folder, output, threads, micro_batch_tokens)
        record = {
            "format": RECORD_FORMAT,
            "seconds": time.perf_counter() - started,  # of the attempt that finished
            "threads": threads,
            "machine": machine_label(),
            "ddrs": __version__,
        }
        write_json(folder.path / "record.json", record)


def _run(
    step: "Step", folder: "StepFolder", output: Path, threads: int | None, micro_batch_tokens: int
) -> None:
    match step.kind:
        case "text":
            from ddrs.corpus.text import import_text

            import_text(step, folder, output)
        case "prepare":
            from ddrs.corpus.prepare import prepare

            prepare(step, folder, output)
        case "train":
            from ddrs.train.loop import train

            train(step, folder, output, micro_batch_tokens)
        case "shortlist":
            from ddrs.train.shortlist import make_shortlist

            make_shortlist(step, folder, output)
        case "lm":
            from ddrs.train.equip import make_lm

            make_lm(step, folder, output)
        case "equip":
            from ddrs.train.equip import equip

            equip(step, folder, output)
        case "translate":
            from ddrs.distill.shards import translate_shard

            translate_shard(step, folder, output, threads)
        case "merge":
            from ddrs.distill.merge import merge

            merge(step, folder, output)
        case "score":
            from ddrs.report.measure import score

            score(step, folder, output, threads)
        case "diverge":
            from ddrs.report.measure import diverge

            diverge(step, folder, output)
        case "time":
            from ddrs.report.measure import speed

            speed(step, folder, output)


def copy_model(plan: PlanFile, variant: str, log: LogFile = None) -> None:
    """Copy a variant's trained model to results/NAME/models/VARIANT."""
    from ddrs.experiment.results import Plan, step_folder
    from ddrs.model import folder

    log_to(log)
    decoder = _look_up(Plan.read(plan).models, variant, plan)
    trained = step_folder(plan.absolute().parent.parent, decoder.model).output
    folder.copy_model(trained, plan.parent / "models" / variant, decoder.decoding)


def write_table(plan: PlanFile, table: str, log: LogFile = None) -> None:
    """Gather a table's measures into results/NAME/tables/TABLE.csv, .md and .tex."""
    from ddrs.experiment.results import Plan
    from ddrs.report.tables import MeasuredTable

    log_to(log)
    planned = _look_up(Plan.read(plan).tables, table, plan)
    measured = MeasuredTable.gather(planned, plan.absolute().parent.parent)
    measured.write(plan.parent / "tables", table)


def draw_figures(plan: PlanFile, table: str, log: LogFile = None) -> None:
    """Draw a speed table's figures in results/NAME/figures."""
    from ddrs.experiment.results import Plan
    from ddrs.report import figures
    from ddrs.report.tables import MeasuredTable

    log_to(log)
    planned = _look_up(Plan.read(plan).tables, table, plan)
    measured = MeasuredTable.gather(planned, plan.absolute().parent.parent)
    figures.draw_figures(measured, plan.parent / "figures", table)


def _look_up(entries: dict[str, Entry], name: str, plan: Path) -> Entry:
    if name not in entries:
        raise UserError(f"{plan} has no `{name}`: choose from {', '.join(entries)}")
    return entries[name]
