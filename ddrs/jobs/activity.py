"""Which steps some job is at work on, whichever run started it."""

import logging
import time
from collections.abc import Iterable
from pathlib import Path

from ddrs.experiment.results import step_folder
from ddrs.jobs import slurm
from ddrs.jobs.lock import Lock

log = logging.getLogger(__name__)

FIRST_POLL_SECONDS, LONGEST_POLL_SECONDS = 2, 60


def busy_steps(results: Path, names: Iterable[str]) -> dict[str, str]:
    """Those of the unfinished steps that have a job, running or in Slurm's queue, and which."""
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
