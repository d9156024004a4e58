rule text:
    """Fetch and check parallel text. It runs where Snakemake does, which has the network."""
    input:
        needed_steps,
    output:
        directory(f"{STEP}/output"),
    log:
        f"{STEP}/job.log",
    wildcard_constraints:
        step=named("text"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        ddrs=DDRS,
    message:
        "{wildcards.step}"
    shell:
        RUN_STEP


rule prepare:
    """Tokenise, learn and apply subwords, filter by length, and store."""
    input:
        needed_steps,
    output:
        directory(f"{STEP}/output"),
    log:
        f"{STEP}/job.log",
    wildcard_constraints:
        step=named("prepare"),
    conda:
        ENVIRONMENT
    params:
        ddrs=DDRS,
    message:
        "{wildcards.step}"
    shell:
        RUN_STEP
