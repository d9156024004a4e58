import shlex
import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

import ddrs
from ddrs.errors import UserError
from ddrs.experiment.config import load_experiment
from ddrs.experiment.plan import write_plan
from ddrs.experiment.results import Plan, step_folder

RESULTS = Path("results")
STEP = "results/steps/{step}"
EXPERIMENT = "results/{name}"
ENVIRONMENT = "../envs/ddrs.yaml"
# Jobs use the Python that runs Snakemake, activated or not. A conda environment has its own, and
# holds only the dependencies.
if DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method:
    DDRS = f"PYTHONPATH={shlex.quote(str(Path(ddrs.__file__).parent.parent))} python -m ddrs"
else:
    DDRS = f"{shlex.quote(sys.executable)} -m ddrs"
RUN_STEP = "{DDRS} run-step results/steps/{wildcards.step:q} --threads {threads} --log {log:q}"


wildcard_constraints:
    name="[^/]+",
    variant="[^/]+",
    table="[^/]+",


def config_file():
    """The one given, else the working folder's, else the demo."""
    given = workflow.config_settings.configfiles
    if len(given) > 1:
        raise UserError("give one --configfile: an experiment is one file")
    candidates = [*given, Path("config.yaml"), Path(workflow.basedir) / "config.yaml"]
    return next(path for path in candidates if path.exists())


def plan_experiment():
    try:
        experiment = load_experiment(config_file(), workflow.config_settings.config)
        return write_plan(experiment, RESULTS)
    except UserError as error:
        print(f"ddrs: error: {error}", file=sys.stderr)
        sys.exit(1)


def named(rule):
    """The steps of a rule are those whose names start with its own."""
    return f"{rule}-[^/]+"


def outputs(steps):
    return [str(step_folder(RESULTS, step).output) for step in steps]


def needed_steps(wildcards):
    """A finished step needs nothing, so no time stamp and no deleted input can rerun it."""
    folder = step_folder(RESULTS, wildcards.step)
    if folder.output.exists() and not workflow.dag_settings.forceall:
        return []
    return outputs(folder.read().needs)


def share_of_cores(wildcards):
    """A third, so that the paper's three teachers train side by side."""
    return max(1, workflow.cores // 3)


def read_plan(name):
    return Plan.read(RESULTS / name / "plan.json")


def trained_model(wildcards):
    return outputs([read_plan(wildcards.name).models[wildcards.variant].model])


def measures(wildcards):
    return outputs(read_plan(wildcards.name).tables[wildcards.table].steps)


def table_file(plan, table):
    return RESULTS / plan.name / "tables" / f"{table}.md"


def table_targets(plan, table):
    """The table, and the models that it measures."""
    models = [RESULTS / plan.name / "models" / name for name in plan.tables[table].models]
    return [table_file(plan, table), *models]


def default_targets(plan):
    targets = [path for table in plan.default_tables for path in table_targets(plan, table)]
    return targets or [RESULTS / plan.name / "models" / "ddrs"]


def show_tables(plan):
    """Print the tables that are up to date with the plan, and where they are."""
    planned = (RESULTS / plan.name / "plan.json").stat().st_mtime
    for table in plan.tables:
        path = table_file(plan, table)
        if path.exists() and path.stat().st_mtime >= planned:
            print(f"\nTable {table}: {path} (also .csv and .tex)\n\n{path.read_text()}", end="")
    if (models := RESULTS / plan.name / "models").exists():
        print(f"\nModels: {models}/")
