rule translate:
    """One teacher translates one shard of the training sources."""
    input:
        needed_steps,
    output:
        f"{STEP}/finished",
    log:
        f"{STEP}/error.log",
    wildcard_constraints:
        step=named("translate"),
    priority: 2
    conda:
        ENVIRONMENT
    threads: share_of_cores
    params:
        ddrs=step_command,
        options=allocation,
    message:
        "{wildcards.step}"
    shell:
        RUN_STEP


rule merge:
    """Check every shard's line count, and join them into the k-reference corpus."""
    input:
        needed_steps,
    output:
        f"{STEP}/finished",
    log:
        f"{STEP}/error.log",
    wildcard_constraints:
        step=named("merge"),
    priority: 2
    conda:
        ENVIRONMENT
    params:
        ddrs=step_command,
        options=allocation,
    message:
        "{wildcards.step}"
    shell:
        RUN_STEP


# A teacher that the config names by its model folder.
use rule text as adopt with:
    wildcard_constraints:
        step=named("adopt"),
