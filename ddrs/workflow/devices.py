"""Share a machine's GPUs among the jobs that run on it."""

import fcntl
import logging
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from ddrs import slurm
from ddrs.errors import UserError
from ddrs.machine import VISIBLE

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0


def visible_gpus() -> list[str]:
    """The GPUs' ids, found without starting CUDA, which reads CUDA_VISIBLE_DEVICES only once."""
    if (listed := os.environ.get(VISIBLE)) is not None:
        return [x for x in listed.split(",") if x and x not in ("-1", "NoDevFiles")]
    try:
        found = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    except OSError:
        return []
    return [str(i) for i in range(sum(line.startswith("GPU ") for line in found.splitlines()))]


@contextmanager
def own_gpus(wanted: int | None) -> Iterator[int]:
    """Claim GPUs that no other job has, and hide the rest. None means one, if there is any."""
    visible = [] if wanted == 0 else visible_gpus()
    count = min(1, len(visible)) if wanted is None else wanted
    if count > len(visible):
        raise UserError(f"this job is to use {count} GPUs, but sees {len(visible)}: lower `gpu`")
    before = os.environ.get(VISIBLE)
    with ExitStack() as claims:
        os.environ[VISIBLE] = ",".join(_claim(visible, count, claims))
        try:
            yield count
        finally:
            del os.environ[VISIBLE]
            os.environ.update({} if before is None else {VISIBLE: before})


def _claim(gpus: list[str], count: int, claims: ExitStack) -> list[str]:
    """Wait until `count` GPUs are free at once. A claim ends when its process does."""
    # Slurm may call every job's first GPU 0.
    folder = Path(tempfile.gettempdir()) / f"ddrs-gpus-{os.getuid()}-{slurm.job_id() or 'local'}"
    waiting = False
    while True:
        mine: list[str] = []
        for gpu in gpus:
            if len(mine) < count:
                folder.mkdir(exist_ok=True)
                file = (folder / gpu.replace("/", "-")).open("w")
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    file.close()
                else:
                    claims.enter_context(file)
                    mine.append(gpu)
        if len(mine) == count:
            return mine
        claims.close()
        if not waiting:
            waiting = True
            log.info("waiting for %s", "a free GPU" if count == 1 else f"{count} free GPUs")
        time.sleep(POLL_SECONDS)


@cache
def _side_by_side() -> int:
    """A job for each GPU, or else the paper's three teachers."""
    return len(visible_gpus()) or 3


def job_threads(available: int, cores: str) -> int:
    """The threads of a local job that takes `all` of the cores, or a `share`."""
    return max(1, available // (1 if cores == "all" else _side_by_side()))


def jobs_at_once(cores: int) -> int:
    """How many local jobs train side by side."""
    return len(visible_gpus()) or cores // job_threads(cores, "share")
