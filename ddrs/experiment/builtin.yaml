# The variants and tables that every experiment has. There is also a variant for each teacher,
# teacher-1 to teacher-k, and in a table `teachers` stands for them all.

variants:
  ctc: {max_references: 1, finetune: {objective: none}}
  ddrs-no-rl: {finetune: {objective: none}}
  ddrs: {}
  ddrs-beam-lm: {student: {decoding: {beam: 20}, lm: {}}}
  ddrs-fast:
    student:
      model: &fast {decoder_layers: 1, frames_per_token: 2, activation: relu}
      shortlist: {}
  at-fast:
    student: {model: {<<: *fast, kind: autoregressive}, loss: sum, shortlist: {}, lm: null}
    finetune: {objective: none}
  teacher-greedy: {role: teacher, teacher: {decoding: {beam: 1}}}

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

default_tables: [main, diversity]
