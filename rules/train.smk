rule teacher:
    """Train one seed. Its checkpoints are not outputs, so Snakemake never deletes them."""
    input:
        needed_steps,
    output:
        directory(f"{STEP}/output"),
    log:
        f"{STEP}/job.log",
    wildcard_constraints:
        step=named("teacher"),
    priority: 3
    conda:
        ENVIRONMENT
    threads: share_of_cores
    resources:
        micro_batch_tokens=8192,
    params:
        ddrs=DDRS,
    message:
        "{wildcards.step}"
    shell:
        f"{RUN_STEP} --micro-batch-tokens {{resources.micro_batch_tokens}}"


# The same job under other names, so that a profile can give each role its own resources.
use rule teacher as student with:
    wildcard_constraints:
        step=named("student"),
    priority: 1


use rule teacher as finetune with:
    wildcard_constraints:
        step=named("finetune"),
    priority: 1
