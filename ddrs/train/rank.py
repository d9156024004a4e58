"""One process of a data-parallel run, as torchrun starts it: NCCL on GPUs, and gloo on CPUs."""

import json
import os
import sys
from datetime import timedelta
from pathlib import Path

from ddrs.errors import INTERRUPTED, Interrupted, UserError
from ddrs.experiment.results import StepFolder
from ddrs.experiment.steps.models import TrainStep
from ddrs.jobs.allocation import Allocation, require_gpus
from ddrs.jobs.attempt import recording_errors
from ddrs.jobs.processes import end_with_parent
from ddrs.progress import log_to

PATIENCE = timedelta(hours=1)  # the others wait while the leader saves and validates


def run_rank(folder: StepFolder, output: Path, allocation: Allocation) -> None:
    import torch
    import torch.distributed as dist

    from ddrs.train.loop import train
    from ddrs.train.team import Team

    require_gpus(allocation.gpus)
    device = torch.device("cpu")
    if allocation.gpus:
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    dist.init_process_group("nccl" if allocation.gpus else "gloo", timeout=PATIENCE)
    team, step = Team(device, dist.get_rank(), dist.get_world_size()), folder.read()
    assert isinstance(step, TrainStep)
    if team.leads:
        log_to(folder.log)
    train(step, folder, output, allocation, team)
    dist.destroy_process_group()


if __name__ == "__main__":
    end_with_parent()
    folder = StepFolder(Path(sys.argv[1]))
    try:
        with recording_errors(folder):
            run_rank(folder, Path(sys.argv[2]), Allocation(**json.loads(sys.argv[3])))
    except (UserError, Interrupted):  # the job tells of these
        sys.exit(INTERRUPTED)
