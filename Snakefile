# From parallel text to a DDRS translator and its tables:
#
#     snakemake --cores all [--configfile FILE] [TABLE or GROUP ...]
#
# ddrs plans the config into steps, under results/steps/. Each rule runs one kind of step.
from snakemake.utils import min_version

min_version("9.27")

from ddrs.workflow.rules import Session
from ddrs.workflow.targets import Targets

SESSION = Session(workflow, checkpoints)
TARGETS = Targets(SESSION)


wildcard_constraints:
    name="[^/]+",
    variant="[^/]+",
    table="[^/]+",


include: "rules/steps.smk"
include: "rules/results.smk"


rule all:
    default_target: True
    input:
        TARGETS.default,


rule look:
    input:
        TARGETS.file("look.txt"),
        TARGETS.pretrained_teachers,


rule report:
    input:
        TARGETS.file("report.html"),


for target_name, target_tables in TARGETS.named.items():

    rule:
        name:
            target_name
        input:
            TARGETS.files(target_tables),


onstart:
    SESSION.start()


onsuccess:
    TARGETS.show_results()


onerror:
    SESSION.show_errors()
