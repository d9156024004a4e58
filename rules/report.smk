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


# The words of the training text.
use rule score as words with:
    wildcard_constraints:
        step=named("words"),


# The broken words of a translation.
use rule score as spell with:
    wildcard_constraints:
        step=named("spell"),


# Reference BLEU and pairwise BLEU of the teachers' translations.
use rule score as diverge with:
    wildcard_constraints:
        step=named("diverge"),


# The paired bootstrap test of a table's rows against its baseline.
use rule score as pair with:
    wildcard_constraints:
        step=named("pair"),


# Wall time and device hours, from the records of other jobs.
use rule score as effort with:
    wildcard_constraints:
        step=named("effort"),


# The sizes of the corpora.
use rule score as count with:
    wildcard_constraints:
        step=named("count"),


# COMET, by the command of its own environment.
use rule score as comet with:
    wildcard_constraints:
        step=named("comet"),


use rule fairseq as comet_environment with:
    output:
        tool_place("comet"),
    log:
        tool_place("comet") + ".log",
    conda:
        "../envs/comet.yaml"
    params:
        command=COMET_COMMAND,


# Timing. The job takes every core, even to use one, so that nothing disturbs it.
use rule score as time with:
    wildcard_constraints:
        step=named("time"),
    threads: lambda wildcards: workflow.cores


# The cost of a forward and a backward pass, which is a timing too.
use rule time as cost with:
    wildcard_constraints:
        step=named("cost"),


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
        report(f"{EXPERIMENT}/tables/{{table}}.csv", category="Tables"),
        multiext(f"{EXPERIMENT}/tables/{{table}}", ".md", ".tex"),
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
        [
            report(f"{EXPERIMENT}/figures/{{table}}{ending}.png", category="Figures")
            for ending in SPEED_FIGURES
        ],
        [f"{EXPERIMENT}/figures/{{table}}{ending}.pdf" for ending in SPEED_FIGURES],
    log:
        f"{EXPERIMENT}/logs/figures-{{table}}.log",
    wildcard_constraints:
        table=tables_with("speed"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        ddrs=DDRS,
    message:
        "{output[0]}"
    shell:
        "{params.ddrs} draw-figures results/{wildcards.name:q}/plan.json {wildcards.table:q} --log {log:q}"


# A point for each row of a table.
use rule figures as plot with:
    output:
        report(f"{EXPERIMENT}/figures/{{table}}.png", category="Figures"),
        f"{EXPERIMENT}/figures/{{table}}.pdf",
    log:
        f"{EXPERIMENT}/logs/plot-{{table}}.log",
    wildcard_constraints:
        table=tables_with("plot"),


rule page:
    """One self-contained page of all that has been measured."""
    input:
        plan_file,
        reported_steps,
    output:
        report(f"{EXPERIMENT}/report.html", category="Report"),
    log:
        f"{EXPERIMENT}/logs/report.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        ddrs=DDRS,
    message:
        "{output}"
    shell:
        "{params.ddrs} write-report results/{wildcards.name:q}/plan.json --log {log:q}"
