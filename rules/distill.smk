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


# A model folder that the config names.
use rule text as adopt with:
    wildcard_constraints:
        step=named("adopt"),


# How likely a filter's model finds the noisy pairs of one shard.
use rule translate as rate with:
    wildcard_constraints:
        step=named("rate"),


# One corpus of several: what the filter keeps, back-translations, monolingual sources.
use rule merge as compose with:
    wildcard_constraints:
        step=named("compose"),
