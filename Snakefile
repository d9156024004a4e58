# From parallel text to a DDRS translator and its tables:
#
#     snakemake --cores all [--configfile FILE] [TABLE ...]
#
# ddrs plans the config into steps, under results/steps/. Each rule runs one kind of step.
from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"


# Only the main process reads the config, which may be edited while jobs wait in a queue.
PLAN, STEPS = plan_experiment() if workflow.is_main_process else (None, {})


include: "rules/jobs.smk"
include: "rules/wait.smk"
include: "rules/corpus.smk"
include: "rules/train.smk"
include: "rules/distill.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        default_targets,


# A table's name is a target too, unless a rule has it.
for table_name in PLAN.tables if PLAN else []:
    if not workflow.is_rule(table_name):

        rule:
            name:
                table_name
            input:
                table_targets(table_name),


onstart:
    require_gpu_requests()
    lock_experiment()
    write_orders()
    steer_retries()


onsuccess:
    show_results()


onerror:
    show_errors()
