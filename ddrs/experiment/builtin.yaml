# The variants and tables that every experiment has. There is also a variant for each teacher,
# teacher-1 to teacher-k, and in a table `teachers` stands for them all.

variants:
  ctc: {references: [{teachers: 1}], finetune: {objective: none}}
  ddrs-no-rl: {finetune: {objective: none}}
  ddrs: {}

tables:
  main:
    variants: &systems [teachers, ctc, ddrs-no-rl, ddrs]
    columns: [updates, beam, bleu, chrf, compound_split_bleu, latency_ms, speedup]
  diversity:
    variants: [ddrs]
    columns: [references, reference_bleu, pairwise_bleu]
  validation:
    variants: *systems
    columns: [updates, bleu, chrf]
    split: valid

default_tables: [main, diversity]
