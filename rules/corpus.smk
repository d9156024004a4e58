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
    """Tokenise, learn and apply subwords, filter by length, and store."""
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
    params:
        ddrs=step_command,
        options=allocation,
    message:
        "{wildcards.step}"
    shell:
        RUN_STEP
