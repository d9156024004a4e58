"""Train in several processes: a torchrun on each node, which Slurm starts if there are several.

job, which holds the lock ─ [srun] ─ torchrun ─ ranks
"""

import json
import logging
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path

from ddrs.errors import INTERRUPTED, Interrupted, UserError
from ddrs.machine import VISIBLE, Allocation, available_cores, require_gpus
from ddrs.processes import end_with_parent, on_stop
from ddrs.progress import log_to
from ddrs.workflow.jobs import recording_errors
from ddrs.workflow.results import StepFolder
from ddrs.workflow.steps.base import Job
from ddrs.workflow.steps.models import TrainStep

PATIENCE = timedelta(hours=1)  # the others wait while rank 0 saves and validates


def launch(job: Job) -> None:
    folder, output, allocation = StepFolder(job.folder), job.output, job.allocation
    nodes, cores = allocation.nodes, allocation.threads or available_cores()
    threads = str(max(1, cores // allocation.processes))
    environment = os.environ | {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
    host = os.environ.get("MASTER_ADDR", socket.gethostname()) if nodes > 1 else "127.0.0.1"
    command = [sys.executable, "-m", "ddrs.workflow.launch", f"--nnodes={nodes}"]
    command += [f"--nproc-per-node={allocation.processes}", f"--master-addr={host}"]
    command += [f"--master-port={_free_port()}", "--module", "ddrs.workflow.launch", "rank"]
    command += [str(folder.path), str(output), json.dumps(asdict(allocation))]
    if nodes > 1:
        if not shutil.which("srun"):
            raise UserError(f"training on {nodes} nodes needs Slurm's srun: set `nodes` to 1")
        tasks = [f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1"]
        command = ["srun", *tasks, f"--cpus-per-task={cores}", "--kill-on-bad-exit", *command]
        if allocation.gpus:
            del environment[VISIBLE]  # each node has its own
    # In its own session, so that a signal to the job's group reaches torchrun once, from here.
    child = subprocess.Popen(
        command, env=environment, start_new_session=True, preexec_fn=end_with_parent
    )
    # srun answers SIGTERM by killing its tasks. Slurm signals those itself.
    with on_stop(child.terminate if nodes == 1 else lambda: None):
        code = child.wait()
    if message := folder.fatal_error():
        raise UserError(message)
    if code:
        raise Interrupted(f"{folder.path.name} did not finish")


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(arguments: list[str]) -> None:
    """Run torchrun without its traceback, since the ranks have already said what stopped them."""
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    node = "0" if "--nnodes=1" in arguments else os.environ["SLURM_NODEID"]
    logging.disable(logging.ERROR)
    try:
        run.run(run.parse_args([f"--node-rank={node}", *arguments]))
    except SignalException:
        sys.exit(INTERRUPTED)
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        if failure.exitcode < 0:
            print(f"ddrs: rank {rank} was killed by {failure.signal_name()}", file=sys.stderr)
        sys.exit(INTERRUPTED)


def run_rank(folder: StepFolder, output: Path, allocation: Allocation) -> None:
    import torch
    import torch.distributed as dist

    from ddrs.train.hardware import ProcessGroup
    from ddrs.train.loop import train

    require_gpus(allocation.gpus)
    device = torch.device("cpu")
    if allocation.gpus:
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    dist.init_process_group("nccl" if allocation.gpus else "gloo", timeout=PATIENCE)
    group, step = ProcessGroup(device, dist.get_rank(), dist.get_world_size()), folder.read()
    assert isinstance(step, TrainStep)
    if group.rank == 0:
        log_to(folder.log)
    train(step.training_run(Job(folder.path, output, allocation)), output, allocation, group)
    dist.destroy_process_group()


def rank_main(step: str, output: str, allocation: str) -> None:
    end_with_parent()
    folder = StepFolder(Path(step))
    try:
        with recording_errors(folder):
            run_rank(folder, Path(output), Allocation(**json.loads(allocation)))
    except (UserError, Interrupted):  # the job reports these
        sys.exit(INTERRUPTED)
    # A thread of gloo that frees a tensor while Python shuts down would abort a finished rank.
    logging.shutdown()
    os._exit(0)


if __name__ == "__main__":
    if sys.argv[1] == "rank":
        rank_main(*sys.argv[2:])
    else:
        torchrun(sys.argv[1:])
