# From parallel text to a DDRS translator and its tables:
#
#     snakemake --cores all [--configfile FILE] [TABLE or GROUP ...]
#
# ddrs plans the config into steps, under results/steps/. Each rule runs one kind of step.
from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"


# Only the main process reads the config, which may be edited while jobs wait in a queue.
PLAN, STEPS = plan_experiment() if workflow.is_main_process else (None, {})


include: "rules/targets.smk"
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


rule report:
    input:
        report_file,


NAMED_TARGETS = named_targets()

for target_name, target_tables in NAMED_TARGETS.items():

    rule:
        name:
            target_name
        input:
            table_targets(target_tables),


onstart:
    require_gpu_requests()
    require_comet()
    lock_experiment()
    write_orders()
    steer_retries()


onsuccess:
    show_results()


onerror:
    show_errors()
