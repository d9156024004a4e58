# What the targets stand for, and what a run prints at its end.
from ddrs.metrics.needs import COMET_COMMAND, lacking_comet

SPEED_FIGURES = ["-frontier", "-batch-size"]


def plan_file(wildcards):
    """plan.json. If this run is going to change it, a file that is as new as it will be."""
    if wildcards.name != PLAN.name:
        fail(f"this config is called `{PLAN.name}`: give the --configfile of `{wildcards.name}`")
    return PLAN.path(RESULTS) if PLAN.is_written(RESULTS) else NEW_PLAN


def planned(entries, name):
    if name not in entries:
        fail(f"this config has no `{name}`; {suggest(name, entries)}")
    return entries[name]


def trained_model(wildcards):
    return outputs([planned(PLAN.models, wildcards.variant).model])


@cache
def warn_once(message):
    print(f"ddrs: warning: {message}", file=sys.stderr)


def measures(wildcards):
    """Snakemake asks before any job starts, and in a dry run: the time to warn."""
    table = planned(PLAN.tables, wildcards.table)
    for row in table.rows:
        for warning in row.warnings:
            warn_once(warning)
        for reason in row.not_measured.values():
            warn_once(f"some cells will not be measured: {reason}")
    return outputs(table.steps)


def tables_with(drawing):
    """A pattern of their names. Both rules of figures would else claim `speed-frontier.png`."""
    names = [name for name, table in PLAN.tables.items() if getattr(table, drawing)] if PLAN else []
    return "|".join(map(re.escape, names)) or "(?!)"


def table_file(table):
    return RESULTS / PLAN.name / "tables" / f"{table}.md"


def model_folder(variant):
    return RESULTS / PLAN.name / "models" / variant


def report_file(wildcards=None):
    return RESULTS / PLAN.name / "report.html"


def named_targets():
    """The tables that each name stands for. A rule keeps its own name."""
    names = {**PLAN.groups, **{table: [table] for table in PLAN.tables}} if PLAN else {}
    return {name: tables for name, tables in names.items() if not workflow.is_rule(name)}


def table_targets(tables):
    """The tables, their figures, the models that they measure, and the report."""
    targets = []
    for name in tables:
        table = PLAN.tables[name]
        drawn = SPEED_FIGURES * table.speed + [""] * bool(table.plot)
        targets += [RESULTS / PLAN.name / "figures" / f"{name}{ending}.png" for ending in drawn]
        targets += [table_file(name), *map(model_folder, table.models)]
    return [*targets, report_file()]


def default_targets(wildcards):
    return table_targets(PLAN.default_tables) if PLAN.default_tables else [model_folder("ddrs")]


def asked_tables():
    """Those that this run's targets name: alone, in a group or by a file."""
    names, asked = NAMED_TARGETS | {"all": PLAN.default_tables}, []
    for target in sorted(workflow.dag_settings.targets) or ["all"]:
        path = Path(target)
        is_file = path.parent.name == "tables" and path.stem in PLAN.tables
        asked += [path.stem] if is_file else names.get(target, [])
    return list(dict.fromkeys(asked))


def reported_steps(wildcards):
    """The report waits for this run's tables, and starts no work for any other."""
    finished = [name for name, table in PLAN.tables.items() if table.is_measured(RESULTS)]
    return outputs({step for name in asked_tables() + finished for step in PLAN.tables[name].steps})


def require_comet():
    """Before any training. On a cluster, only the job itself sees its machine."""
    for job in workflow.dag.needrun_jobs() if not (workflow.non_local_exec or WITH_CONDA) else []:
        if (step := STEPS.get(job.wildcards.get("step"))) and step.kind == "comet":
            if missing := lacking_comet(step.model_from(RESULTS / "steps" / step.name)):
                fail(missing)


def show_results():
    """Print the tables that were asked for, and list the models that are up to date."""

    def current(path):
        return path.exists() and path.stat().st_mtime >= PLAN.path(RESULTS).stat().st_mtime

    for path in filter(current, map(table_file, asked_tables())):
        print(f"\n{path} (also .csv and .tex)\n\n{path.read_text(encoding='utf-8')}", end="")
    if variants := [variant for variant in PLAN.models if current(model_folder(variant))]:
        print(f"\nModels in {model_folder('')}: {', '.join(variants)}")
    if current(report_file()):
        print(f"\nThe report is {report_file()}")
