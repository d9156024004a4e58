# From parallel text to a DDRS translator and its tables:
#
#     snakemake --cores all [--configfile FILE] [TABLE ...]
#
# ddrs plans the config into steps, under results/steps/. Each rule runs one kind of step.
from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"


# Only the main process reads the config, which may be edited while jobs wait in a queue.
PLAN = plan_experiment() if workflow.is_main_process else None


include: "rules/corpus.smk"
include: "rules/train.smk"
include: "rules/distill.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        lambda wildcards: default_targets(PLAN),


onsuccess:
    show_tables(PLAN)
