# The tables that every experiment has. `teachers` stands for teacher-1 to teacher-k.

tables:
  main:
    variants: &systems [teachers, ctc, ddrs-no-rl, ddrs, ddrs-beam-lm]
    columns: [updates, beam, bleu, chrf, compound_split_bleu, latency_ms, speedup]
  diversity:
    variants: [ddrs]
    columns: [references, reference_bleu, pairwise_bleu]
  validation:
    variants: *systems
    columns: [updates, bleu, chrf]
    split: valid
  speed:
    variants: [teacher-1, teacher-greedy, at-fast, ddrs, ddrs-beam-lm, ddrs-fast]
    scenarios: [gpu-latency, gpu-batched, all-cores-latency, all-cores-batched, one-core-latency,
                gpu-batch-4, gpu-batch-16, gpu-batch-64,
                all-cores-batch-4, all-cores-batch-16, all-cores-batch-256]

groups: {}

default_tables: [main, diversity]
