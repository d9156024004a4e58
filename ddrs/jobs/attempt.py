"""One attempt at a step: under its lock, and ending in a whole output, a fatal error or neither."""

import errno
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from ddrs import __version__
from ddrs.errors import Interrupted, UserError
from ddrs.experiment.machine import machine_label
from ddrs.experiment.results import StepFolder
from ddrs.files import atomic_folder, write_json, write_text
from ddrs.jobs.allocation import Allocation
from ddrs.jobs.lock import Lock
from ddrs.jobs.processes import on_stop

log = logging.getLogger(__name__)

RECORD_FORMAT = 1


def attempt(folder: StepFolder, work: Callable[[], None]) -> None:
    """Call `work` unless the step is finished, or becomes so while another job holds it."""

    def stop() -> None:
        raise Interrupted(f"{folder.path.name} was stopped")

    with on_stop(stop), recording_errors(folder), Lock(folder.path).held():
        folder.error.unlink(missing_ok=True)
        if folder.output.exists():
            log.info("%s has already finished", folder.path.name)
        else:
            for name in folder.read().needs:
                if not folder.output_of(name).exists():
                    raise UserError(
                        f"{folder.path} needs the step {name}, which has not finished: run it first"
                    )
            work()
        folder.marker.touch()


@contextmanager
def new_output(folder: StepFolder, allocation: Allocation) -> Iterator[Path]:
    """Yield the folder that becomes the step's output, and record what it took."""
    started = time.perf_counter()
    with atomic_folder(folder.output) as output:
        yield output
        record = {
            "format": RECORD_FORMAT,
            "seconds": time.perf_counter() - started,  # of the attempt that finished
            **asdict(allocation),
            "machine": machine_label(),
            "ddrs": __version__,
        }
        write_json(folder.path / "record.json", record)


@contextmanager
def recording_errors(folder: StepFolder) -> Iterator[None]:
    """Leave a fault that no retry would mend in the step's error.log."""
    try:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise UserError(
                f"{folder.path}: {error.strerror}. All that was saved before is intact: "
                "make room (see `ddrs clean --checkpoints`), and run again."
            ) from None
    except UserError as error:
        with suppress(OSError):  # the disk may be too full even for this
            write_text(folder.error, f"{error}\n")
        raise
