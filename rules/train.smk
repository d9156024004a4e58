rule check:
    """Devices, libraries and disk, where the training will be, and before it."""
    output:
        f"{EXPERIMENT}/check/machine.txt",
    log:
        f"{EXPERIMENT}/check/error.log",
    priority: 4
    conda:
        ENVIRONMENT
    params:
        ddrs=DDRS,
        options=gpu_option,
    message:
        "{output}"
    shell:
        "{params.ddrs} check results/{wildcards.name:q}/plan.json {params.options}"


rule fairseq:
    """Note where fairseq's conda environment is. Jobs run in ours, and call its commands."""
    output:
        tool_place("fairseq"),
    log:
        tool_place("fairseq") + ".log",
    localrule: True
    conda:
        "../envs/fairseq.yaml"
    params:
        command="fairseq-train",
    shell:
        'dirname "$(command -v {params.command})" > {output} 2> {log}'


rule teacher:
    """Train one seed."""
    input:
        needed_steps,
    output:
        f"{STEP}/finished",
    log:
        f"{STEP}/error.log",
    wildcard_constraints:
        step=named("teacher"),
    priority: 3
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
    threads: 1


# An n-gram language model, from the human translations or an ARPA file.
use rule prepare as lm with:
    wildcard_constraints:
        step=named("lm"),
    threads: 1


# A model with its shortlist and language model, whose weights are searched on the validation set.
use rule prepare as equip with:
    wildcard_constraints:
        step=named("equip"),
    threads: 1
