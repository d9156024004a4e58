rule score:
    """Translate a test set and score it."""
    input:
        needed_steps,
    output:
        f"{STEP}/finished",
    log:
        f"{STEP}/error.log",
    wildcard_constraints:
        step=named("score"),
    conda:
        ENVIRONMENT
    params:
        ddrs=step_command,
        options=allocation,
    message:
        "{wildcards.step}"
    shell:
        RUN_STEP


# Reference BLEU and pairwise BLEU of the teachers' translations.
use rule score as diverge with:
    wildcard_constraints:
        step=named("diverge"),


# Timing. The job takes every core, even to use one, so that nothing disturbs it.
use rule score as time with:
    wildcard_constraints:
        step=named("time"),
    threads: lambda wildcards: workflow.cores


rule model:
    """A replaceable copy of a variant's model, with the variant's decoding settings."""
    input:
        plan_file,
        trained_model,
    output:
        directory(f"{EXPERIMENT}/models/{{variant}}"),
    log:
        f"{EXPERIMENT}/logs/model-{{variant}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        ddrs=DDRS,
    message:
        "{output}"
    shell:
        "{params.ddrs} copy-model results/{wildcards.name:q}/plan.json {wildcards.variant:q} --log {log:q}"


rule table:
    """Gather the measures of a table's variants."""
    input:
        plan_file,
        measures,
    output:
        multiext(f"{EXPERIMENT}/tables/{{table}}", ".csv", ".md", ".tex"),
    log:
        f"{EXPERIMENT}/logs/table-{{table}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        ddrs=DDRS,
    message:
        "{output[0]}"
    shell:
        "{params.ddrs} write-table results/{wildcards.name:q}/plan.json {wildcards.table:q} --log {log:q}"


rule figures:
    """Draw a speed table: time against batch size, and the frontier of quality and speed."""
    input:
        plan_file,
        measures,
    output:
        [f"{EXPERIMENT}/figures/{{table}}{suffix}" for suffix in FIGURES],
    log:
        f"{EXPERIMENT}/logs/figures-{{table}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        ddrs=DDRS,
    message:
        "{output[0]}"
    shell:
        "{params.ddrs} draw-figures results/{wildcards.name:q}/plan.json {wildcards.table:q} --log {log:q}"
