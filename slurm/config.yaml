# snakemake --cores all --profile slurm        docs/cluster.md explains this file.

default-resources:
  # ---- YOUR SITE: set these two, or leave them for Slurm's defaults. ----
  # slurm_account: my-project
  # slurm_partition: my-partition
  # -----------------------------------------------------------------------
  nodes: 1
  cpus_per_task: 1
  mem_mb: 16000
  runtime: 240  # minutes

# Sized for the paper's `base` preset. None of this changes what a recipe means, or retrains anything.
# Change it here: a --set-resources flag replaces this whole section.
set-resources:
  check:  # so that it meets a machine like training's, give it any partition or GPU model of theirs
    gpu: 1
    runtime: 10
  prepare:  # it uses all the cores that it is given
    cpus_per_task: 16
    runtime: 720
  compose:
    mem_mb: 32000
  teacher: &training
    gpu: 4
    cpus_per_task: 8
    mem_mb: 48000
    runtime: 720  # a job that needs longer is submitted again, and goes on
    checkpoint_seconds: 900
    micro_batch_tokens: 8192
  student: *training
  finetune: *training
  translate: &decoding
    gpu: 1
    cpus_per_task: 4
  rate: *decoding
  equip: *decoding
  score: *decoding
  comet: *decoding
  time: &timing
    gpu: 1
    cpus_per_task: 16  # what `all-cores` means in a speed table
    slurm_extra: "'--exclusive'"
  cost: *timing

executor: slurm
jobs: 100
local-cores: 8  # downloads, tables and waiting, on the login node
retries: 3  # failures in a row that saved nothing
keep-going: true
latency-wait: 90  # for NFS
slurm-requeue: true  # after preemption
slurm-status-command: squeue  # works with and without accounting
