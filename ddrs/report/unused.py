"""The steps that no experiment's plan names."""

import shutil
from pathlib import Path

from ddrs.experiment.results import read_plans
from ddrs.jobs.activity import busy_steps

DOOMED = ".deleting"


def unused_steps(results: Path) -> list[Path]:
    """One that a job is at work on is in use, whatever the plans say."""
    used = {name for plan in read_plans(results) for name in plan.steps}
    folders = [x for x in (results / "steps").iterdir() if x.is_dir() and x.name not in used]
    busy = busy_steps(results, [folder.name for folder in folders])
    return sorted(folder for folder in folders if folder.name not in busy)


def delete_step(folder: Path) -> None:
    """It is renamed first, so that half a step never passes for a finished one."""
    shutil.rmtree(folder.rename(folder.with_name(folder.name + DOOMED)))
