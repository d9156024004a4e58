checkpoint wait:
    """Wait for another run's job. Snakemake then looks again at whether the step is to be run."""
    output:
        temp(touch(f".snakemake/waited/{uuid.uuid4().hex}-{{step}}")),
    log:
        ".snakemake/waited/{step}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: share_of_cores
    params:
        ddrs=DDRS,
    message:
        "waiting for {wildcards.step}"
    shell:
        "{params.ddrs} wait-for-step results/steps/{wildcards.step:q} --log {log:q}"
