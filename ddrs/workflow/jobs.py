"""Jobs: running a step, finding the steps that already have a job, and retrying failures."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ddrs import slurm
from ddrs.checksums import verify
from ddrs.errors import Interrupted, UserError
from ddrs.files import NO_ROOM, atomic_folder, write_text
from ddrs.lock import Lock
from ddrs.machine import Allocation, require_gpus
from ddrs.processes import on_stop
from ddrs.progress import reporting_as
from ddrs.workflow.devices import own_gpus
from ddrs.workflow.records import write_record
from ddrs.workflow.results import StepFolder, step_folder
from ddrs.workflow.steps.base import Job, Step

log = logging.getLogger(__name__)


FIRST_POLL_SECONDS, LONGEST_POLL_SECONDS = 2, 60


def run_step(
    folder: StepFolder, wanted: Allocation, gpus: int | None, processes: int | None
) -> None:
    """Run a step, unless it is finished or another job finishes it while this one waits.

    `gpus` and `processes` are None where no resource sets them.
    """

    def stop() -> None:
        raise Interrupted(f"{folder.path.name} was stopped")

    with on_stop(stop), recording_errors(folder), Lock(folder.path).held():
        folder.error.unlink(missing_ok=True)
        if folder.output.exists():
            log.info("%s has already finished", folder.path.name)
        else:
            step = folder.read()
            for name in step.needs:
                if not folder.output_of(name).exists():
                    raise UserError(
                        f"{folder.path} needs the step {name}, which has not finished: run it first"
                    )
                verify(folder.output_of(name))
            with own_gpus(gpus if step.rule.gpu else 0) as count:
                if count and processes not in (None, count):
                    raise UserError(f"{count} GPUs take {count} processes: leave `processes` unset")
                if step.tool != "fairseq":  # which has a torch of its own
                    require_gpus(count)
                _run(
                    step, folder, replace(wanted, gpus=count, processes=processes or max(1, count))
                )
        folder.marker.touch()


def _run(step: Step, folder: StepFolder, allocation: Allocation) -> None:
    started = time.perf_counter()
    with atomic_folder(folder.output) as output, reporting_as(step.label, folder.path):
        step.run(Job(folder.path, output, allocation))
        write_record(folder, time.perf_counter() - started, allocation)


@contextmanager
def recording_errors(folder: StepFolder) -> Iterator[None]:
    """Write an error that no retry can help to the step's error.log."""
    try:
        try:
            yield
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            raise UserError(
                f"{error.filename or folder.path}: {error.strerror}. All that was saved before is "
                "intact: make room (see `ddrs clean --checkpoints`), and run again."
            ) from None
    except UserError as error:
        with suppress(OSError):  # the disk may be too full even for this
            write_text(folder.error, f"{error}\n")
        raise


def busy_steps(results: Path, names: Iterable[str]) -> dict[str, str]:
    """The unfinished steps that have a job, running or in Slurm's queue, with that job."""
    folders = {name: step_folder(results, name) for name in names}
    begun = {x: f for x, f in folders.items() if f.path.exists() and not f.output.exists()}
    queued = slurm.queued_steps(results.absolute().parent) if begun else {}
    jobs = {name: f"Slurm job {queued[name]}" for name in begun if name in queued}
    return jobs | {name: who for name, f in begun.items() if (who := Lock(f.path).holder())}


def wait_for_step(results: Path, name: str) -> None:
    seconds = FIRST_POLL_SECONDS
    while busy := busy_steps(results, [name]):
        if seconds == FIRST_POLL_SECONDS:
            log.info("%s is being made by %s, which Ctrl-C here will not stop", name, busy[name])
        time.sleep(seconds)
        seconds = min(seconds + 1, LONGEST_POLL_SECONDS)  # to spare Slurm's controller


class Retries:
    """A fatal error gets no retry, and only failures in a row that saved nothing use them up."""

    def __init__(self, folders: Iterable[StepFolder]) -> None:
        self._saved = {folder: folder.last_saved() for folder in folders}
        self._in_vain: Counter[StepFolder] = Counter()

    def allow(self, folder: StepFolder, retries: int) -> bool:
        """Call it once for each failure."""
        if not retries or folder.fatal_error():
            return False
        before, self._saved[folder] = self._saved.get(folder, 0), folder.last_saved()
        self._in_vain[folder] = 0 if self._saved[folder] > before else self._in_vain[folder] + 1
        return self._in_vain[folder] <= retries
