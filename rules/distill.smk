rule translate:
    """One teacher translates one shard of the training sources."""
    input:
        needed_steps,
    output:
        directory(f"{STEP}/output"),
    log:
        f"{STEP}/job.log",
    wildcard_constraints:
        step=named("translate"),
    priority: 2
    conda:
        ENVIRONMENT
    threads: share_of_cores
    params:
        ddrs=DDRS,
    message:
        "{wildcards.step}"
    shell:
        RUN_STEP


rule merge:
    """Check every shard's line count, and join them into the k-reference corpus."""
    input:
        needed_steps,
    output:
        directory(f"{STEP}/output"),
    log:
        f"{STEP}/job.log",
    wildcard_constraints:
        step=named("merge"),
    priority: 2
    conda:
        ENVIRONMENT
    params:
        ddrs=DDRS,
    message:
        "{wildcards.step}"
    shell:
        RUN_STEP
