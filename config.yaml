# The demo, and the template for your own experiment: copy this file and change `name` and `data`.
# Its text is SYNTHETIC, so its scores say nothing about real translation.
# docs/configuration.md lists every setting.

name: demo     # models and tables go to results/demo/
preset: tiny   # sizes of model and schedule: tiny, small, base (the paper's) or big

data:
  source_language: en
  target_language: de
  # So many pairs from a small built-in grammar. For real text, give paths from this file, or
  # addresses. With `train` alone, the other two are held out of it (docs/own-data.md):
  #   train: data/corpus.tsv
  #   valid: {source: data/valid.en, target: data/valid.de.gz}
  train: {synthetic: 6000}
  valid: {synthetic: 200}
  test:
    synthetic: {synthetic: 300}   # any number of test sets, each under its name

# SeedDiv: each of k teachers, trained from its own seed, gives one reference for every sentence.
references:
  - teachers: 3

# Any setting of the preset can be overridden:
# teacher:
#   model: {size: small}
#   training: {updates: 2000, learning_rate: 3e-3}
# student:
#   first_stage: 1/3
# finetune:
#   objective: none

# A variant is a name and a few overrides. It shares every step that these leave alone.
# variants:
#   deeper: {student: {model: {decoder_layers: 3}}}

# What a bare `snakemake` makes.
tables:
  - main
  - diversity
  # - {name: depth, variants: [ddrs, deeper], columns: [bleu, chrf]}
