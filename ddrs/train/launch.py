"""Train in several processes: a torchrun on each node, which Slurm starts if there are several.

job, which holds the lock ─ [srun] ─ torchrun (this module) ─ ranks (ddrs.train.rank)
"""

import json
import logging
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from ddrs.errors import INTERRUPTED, Interrupted, UserError
from ddrs.experiment.machine import available_cores
from ddrs.experiment.results import StepFolder
from ddrs.jobs.allocation import VISIBLE, Allocation
from ddrs.jobs.processes import end_with_parent, on_stop


def launch(folder: StepFolder, output: Path, allocation: Allocation) -> None:
    nodes, cores = allocation.nodes, allocation.threads or available_cores()
    threads = str(max(1, cores // allocation.processes))
    environment = os.environ | {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
    host = os.environ.get("MASTER_ADDR", socket.gethostname()) if nodes > 1 else "127.0.0.1"
    command = [sys.executable, "-m", "ddrs.train.launch", f"--nnodes={nodes}"]
    command += [f"--nproc-per-node={allocation.processes}", f"--master-addr={host}"]
    command += [f"--master-port={_free_port()}", "--module", "ddrs.train.rank"]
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
    """Without its own traceback, since the ranks have already said what stopped them."""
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


if __name__ == "__main__":
    torchrun(sys.argv[1:])
