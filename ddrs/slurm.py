"""Questions to Slurm. Where there is none, or it does not answer, the answer is nothing."""

import getpass
import os
import re
import subprocess
from pathlib import Path

TIMEOUT_SECONDS = 30


def job_id() -> str | None:
    return os.environ.get("SLURM_JOB_ID")


def seconds_left() -> int | None:
    """The seconds until this job's time limit."""
    if not (job := job_id()):
        return None
    left = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)\s*", _squeue("%L", f"--jobs={job}"))
    if not left:  # UNLIMITED, for one
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in left.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def queued_steps(workdir: Path) -> dict[str, str]:
    """The steps of the workflow in `workdir` that have a job, waiting or running, and its id."""
    jobs = re.findall(  # Snakemake's plugin puts the rule and its wildcards in the comment
        r"^(\S+) rule_\w+?_wildcards_(\S+) (.+)$",
        _squeue("%i %k %Z", f"--user={getpass.getuser()}"),
        re.MULTILINE,
    )
    here = workdir.resolve()
    return {step: job for job, step, folder in jobs if Path(folder).resolve() == here}


def _squeue(columns: str, which: str) -> str:
    command = ["squeue", "--noheader", f"--format={columns}", which]
    # A user's SQUEUE_STATES and the like would change what it lists.
    plain = {name: x for name, x in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        return subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, env=plain
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
