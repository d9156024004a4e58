# The fewest jobs that lead from text to a student and its table.
name: tiny
preset: tiny
data:
  source_language: en
  target_language: de
  train: {synthetic: 40}
  valid: {synthetic: 3}
  test: {synthetic: {synthetic: 3}}
references: [human]
student:
  training: {updates: 2, warmup: 1, checkpoints: 1}
tables:
  - {name: main, variants: [ctc], columns: [bleu]}
