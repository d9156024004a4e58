"""The functions behind the Snakemake rules that run steps: inputs, commands, checks and retries."""

import atexit
import math
import re
import shlex
import sys
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import psutil
from snakemake.jobs import Job
from snakemake.scheduling.job_scheduler import JobScheduler
from snakemake.settings.types import DeploymentMethod

from ddrs.checksums import sha256
from ddrs.config.experiment import load_experiment
from ddrs.errors import UserError
from ddrs.files import write_text
from ddrs.lock import EXPIRY_SECONDS, Lock
from ddrs.metrics.needs import COMET_COMMAND, lacking_comet
from ddrs.workflow import ROOT, package_alone
from ddrs.workflow.cost_table import describe_costs, rows_of
from ddrs.workflow.devices import job_threads, jobs_at_once
from ddrs.workflow.estimates import DRY_RUN_SECONDS, MEASURED, Estimator, Rates
from ddrs.workflow.jobs import Retries, busy_steps
from ddrs.workflow.planning.plan import make_plan
from ddrs.workflow.results import Plan, StepFolder, remember_config, step_folder
from ddrs.workflow.steps.base import Step
from ddrs.workflow.steps.learned_metrics import CometStep
from ddrs.workflow.steps.models import TrainStep

RESULTS = Path("results")
NEW_PLAN = Path(".snakemake") / "new-plan"
ENVIRONMENT = str(ROOT / "envs" / "ddrs.yaml")
TOOLS = {"fairseq": "fairseq-train", "comet": COMET_COMMAND}  # with environments of their own
RESOURCES = ("processes", "nodes", "micro_batch_tokens", "checkpoint_seconds")  # of run-step


def fail(message: object) -> NoReturn:
    print(f"ddrs: error: {message}", file=sys.stderr)
    sys.exit(1)


def finished(steps: Iterable[str]) -> list[str]:
    """The files that tell Snakemake that these steps have finished."""
    return [str(step_folder(RESULTS, step).marker) for step in steps]


def tool_place(tool: str) -> str:
    """The file that says where the commands of a tool's own conda environment are."""
    return f".snakemake/{tool}/{sha256(ROOT / 'envs' / f'{tool}.yaml')[:12]}"


def gpu_option(wildcards: Any, resources: Any) -> str:
    """GPUs on each node. Where no resource sets them, the job takes one if there is any."""
    if gres := re.fullmatch(r"gpu(?::.+?)??(?::(\d+))?", resources.get("gres", "")):
        return f"--gpus {gres[1] or 1}"
    if (total := resources.get("gpu")) is None:
        return ""
    return f"--gpus {-(-total // resources.get('nodes', 1))}"


def step_options(wildcards: Any, threads: int, resources: Any) -> str:
    """The options of `ddrs run-step` for a job.

    `--cores all` caps `threads` at a login node's count, but not `cpus_per_task`.
    """
    cores, given = resources.get("cpus_per_task", 0), resources.keys()
    options = [f"--threads {cores if cores > 0 else threads}", gpu_option(wildcards, resources)]
    options += [f"--{x.replace('_', '-')} {resources.get(x)}" for x in RESOURCES if x in given]
    return " ".join(filter(None, options))


class Session:
    """One Snakemake process. Only the main one has a plan: a job's own reads step.json.

    The config may therefore be edited while jobs wait in a queue.
    """

    def __init__(self, workflow: Any, checkpoints: Any) -> None:
        self.workflow, self._checkpoints = workflow, checkpoints
        self.plan: Plan | None = None
        self._steps: dict[str, Step] = {}
        self._tries_plugins = False
        if workflow.is_main_process:
            self.plan, self._steps = self._make_plan()
            _after_execution(workflow, self._show_cost)
        else:
            _pass_sigterm_on()
        self._busy = busy_steps(RESULTS, self._steps)
        # Jobs use the Python that runs Snakemake. A conda environment holds only the dependencies.
        self._conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
        self.ddrs = f"{shlex.quote(sys.executable)} -m ddrs"
        if self._conda:
            package = package_alone(Path(".snakemake") / "package")
            self.ddrs = f"PYTHONPATH={shlex.quote(str(package))} python -m ddrs"

    def _make_plan(self) -> tuple[Plan, dict[str, Step]]:
        given = self.workflow.config_settings
        if len(given.configfiles) > 1:
            fail("give one --configfile: an experiment is one file")
        candidates = [*given.configfiles, Path("config.yaml"), ROOT / "config.yaml"]
        config = next(path for path in candidates if path.exists())
        try:
            plan, steps = make_plan(load_experiment(config, given.config), RESULTS)
        except UserError as error:
            fail(error)
        remember_config(RESULTS / plan.name, config)
        self._tries_plugins = any(
            isinstance(step, TrainStep) and step.plugins
            for step in map(steps.get, plan.unfinished(RESULTS, steps))
        )
        if self._tries_plugins or not plan.is_written(RESULTS):
            write_text(NEW_PLAN, uuid.uuid4().hex)  # Snakemake ignores content that it has seen
        for name in steps:
            step_folder(RESULTS, name).sync_marker()
        return plan, steps

    def inputs(self, wildcards: Any) -> list[str]:
        """A finished step needs nothing, so no time stamp and no deleted input can rerun it."""
        if wildcards.step in self._busy:
            self._checkpoints.wait.get(step=wildcards.step)
        if step_folder(RESULTS, wildcards.step).output.exists():
            return []
        step = self._step(wildcards)
        needs = self.plan.steps.get(wildcards.step, step.needs) if self.plan else step.needs
        files = finished(needs) + self._tool_places(step)
        if self.plan and isinstance(step, TrainStep):
            files.append(f"{RESULTS / self.plan.name}/check/machine.txt")
            if step.role != "finetune":
                files.append(f"{RESULTS / self.plan.name}/look.txt")
        return files

    def check_inputs(self, wildcards: Any) -> list[Path]:
        """While a plug-in has yet to train, each run that trains is checked again."""
        return [NEW_PLAN] * self._tries_plugins

    def command(self, wildcards: Any) -> str:
        places = self._tool_places(self._step(wildcards))
        return "".join(f'PATH="$PATH:$(cat {place})" ' for place in places) + self.ddrs

    def threads(self, cores: str) -> int | Callable[[Any], int]:
        if cores == "one":
            return 1
        return lambda _: job_threads(self.workflow.cores, cores)

    def _step(self, wildcards: Any) -> Step:
        return self._steps.get(wildcards.step) or step_folder(RESULTS, wildcards.step).read()

    def _tool_places(self, step: Step) -> list[str]:
        return [tool_place(step.tool)] if step.tool and self._conda else []

    def start(self) -> None:
        """Check the jobs, take the lock, and write what the jobs read. A dry run does not."""
        assert self.plan
        jobs = list(self.workflow.dag.needrun_jobs())
        names = {job: job.wildcards.get("step") for job in jobs}
        steps = {job: self._steps[name] for job, name in names.items() if name in self._steps}
        for job, step in steps.items():
            self._check(job, step)
        lock = Lock(RESULTS / self.plan.name)  # Snakemake's own would outlive a killed holder
        if not lock.take():
            fail(
                f"`{self.plan.name}` is being run by {lock.holder()}. If that was on another host "
                f"and has been killed, its lock expires within {EXPIRY_SECONDS:.0f} seconds."
            )
        atexit.register(lock.release)
        for job, step in steps.items():
            step_folder(RESULTS, names[job]).write(step)
        for copy in (RESULTS / self.plan.name / "models").glob("*"):
            self.workflow.persistence.cleanup_backup(copy)  # a killed run's, which stops the next
        self.plan.write(RESULTS)
        _steer_retries(jobs)

    def _check(self, job: Any, step: Step) -> None:
        if self.workflow.non_local_exec:  # without a GPU, training would crawl on a CPU
            if step.rule.gpu and not job.is_local and not {"gpu", "gres"} & {*job.resources.keys()}:
                fail(
                    f"`{job.rule.name}` has no `gpu` resource: set it in the profile, to 0 for "
                    "none. A --set-resources flag replaces all of the profile's, so edit that."
                )
        elif isinstance(step, CometStep) and not self._conda:
            folder = step_folder(RESULTS, step.name).path
            if missing := lacking_comet(step.model_from(folder)):
                fail(missing)

    def _show_cost(self) -> None:
        """Print the cost: of the default targets after `look`, or of a dry run's jobs."""
        assert self.plan
        workflow, plan = self.workflow, self.plan
        if "look" in workflow.dag_settings.targets:
            jobs = plan.unfinished(RESULTS, plan.default_steps)
            rows = rows_of(plan, plan.default_tables)
        elif workflow.dryrun:
            steps, tables, models = (
                sorted({job.wildcards.get(key) for job in workflow.dag.jobs} - {None})
                for key in ("step", "table", "variant")
            )
            jobs = [x for x in plan.unfinished(RESULTS, {*steps} & {*self._steps}) if x in steps]
            rows = rows_of(plan, tables, models)
        else:
            return
        rates = Rates.of_this_machine(RESULTS, job_threads(workflow.cores, "share"))
        patience = DRY_RUN_SECONDS if workflow.dryrun else math.inf
        estimator = Estimator(RESULTS, self._steps.get, rates, True, patience, plan)
        at_once: int | None = jobs_at_once(workflow.cores)
        # A dry run has no executor, but it has the profile's number of jobs.
        cluster = (
            workflow.non_local_exec or (workflow.resource_settings.nodes or 0) > workflow.cores
        )
        if too_slow := not cluster and rates.device == "cpu" and estimator.needs_a_gpu(jobs):
            print("\nThis machine has no GPU, and would train for months. With GPUs:")
        if cluster or too_slow:
            rates, at_once = Rates.of_check(RESULTS / plan.name), None
            stated = too_slow or rates.device == "cuda" or not rates.machine
            rates = Rates() if stated and rates.device == "cpu" else rates
            estimator = Estimator(RESULTS, self._steps.get, rates, plan=plan, stated=stated)
        if description := describe_costs(plan, rows, jobs, estimator, at_once):
            print(f"\n{description}")
        if at_once and rates.seconds_per_token:
            rates.write(RESULTS / MEASURED)

    def show_errors(self) -> None:
        for folder in filter(None, map(_folder_of, self.workflow.scheduler.failed)):
            if message := folder.fatal_error():
                print(f"ddrs: error: {message}", file=sys.stderr)


def _folder_of(job: Any) -> StepFolder | None:
    """Where a job leaves its checkpoints and its fatal error, if it is of a kind that does."""
    logs = [Path(log) for log in job.log]
    return next((StepFolder(log.parent) for log in logs if log.name == "error.log"), None)


def _steer_retries(jobs: list[Any]) -> None:
    """Snakemake has no hook for this. It reads `restart_times` once after each failure."""
    retries = Retries(filter(None, map(_folder_of, jobs)))

    def restart_times(job: Any) -> int:
        if not (folder := _folder_of(job)):
            return job.rule.restart_times
        return job.attempt if retries.allow(folder, job.rule.restart_times) else 0

    Job.restart_times = property(restart_times)


def _after_execution(workflow: Any, then: Callable[[], None]) -> None:
    """Call `then` when Snakemake's run ends.

    `onsuccess` is called neither after a dry run, nor when there was nothing to do.
    """
    execute = workflow.execute

    def execute_and_then(*arguments: Any, **options: Any) -> None:
        execute(*arguments, **options)
        try:
            then()
        except UserError as error:
            fail(error)

    workflow.execute = execute_and_then


def _pass_sigterm_on() -> None:
    """Slurm may signal only a job's first process. That is a Snakemake, which would just wait."""
    exit_gracefully = JobScheduler.exit_gracefully

    def handle(*arguments: Any) -> None:
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if "run-step" in child.cmdline():
                    child.terminate()
        exit_gracefully(*arguments)

    JobScheduler.exit_gracefully = handle
