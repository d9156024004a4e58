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


# A lexical shortlist, from the distilled corpus.
use rule prepare as shortlist with:
    wildcard_constraints:
        step=named("shortlist"),


# An n-gram language model, from the human translations or an ARPA file.
use rule prepare as lm with:
    wildcard_constraints:
        step=named("lm"),


# A model with its shortlist and language model, whose weights are searched on the validation set.
use rule prepare as equip with:
    wildcard_constraints:
        step=named("equip"),
