rule text:
    """Fetch and check parallel text. It runs where Snakemake does, which has the network."""
    input:
        needed_steps,
    output:
        f"{STEP}/finished",
    log:
        f"{STEP}/error.log",
    wildcard_constraints:
        step=named("text"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        ddrs=step_command,
        options=allocation,
    message:
        "{wildcards.step}"
    shell:
        RUN_STEP


# Any other download.
use rule text as download with:
    wildcard_constraints:
        step=named("download"),


rule prepare:
    """Clean, learn and apply subwords, and store."""
    input:
        needed_steps,
    output:
        f"{STEP}/finished",
    log:
        f"{STEP}/error.log",
    wildcard_constraints:
        step=named("prepare"),
    conda:
        ENVIRONMENT
    threads: lambda wildcards: workflow.cores
    params:
        ddrs=step_command,
        options=allocation,
    message:
        "{wildcards.step}"
    shell:
        RUN_STEP


rule describe:
    """Sizes, what cleaning dropped, and advice. Training waits for it, so it is seen first."""
    input:
        lambda wildcards: plan_file(wildcards),
        lambda wildcards: outputs(PLAN.prepared.values()),
    output:
        f"{EXPERIMENT}/look.txt",
    log:
        f"{EXPERIMENT}/logs/look.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        ddrs=DDRS,
    message:
        "{output}"
    shell:
        "{params.ddrs} look results/{wildcards.name:q}/plan.json --log {log:q}"


rule look:
    input:
        lambda wildcards: f"results/{PLAN.name}/look.txt",
