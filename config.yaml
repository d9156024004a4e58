# The demo, and the template for your own experiment: copy this file and change `name` and `data`.
# Its text is SYNTHETIC, so its scores say nothing about real translation.
# docs/configuration.md lists every setting.

name: demo     # models and tables go to results/demo/
preset: demo   # model size and training schedule: demo, small, medium, base (the paper's) or big

data:
  source_language: en
  target_language: de
  # `synthetic: N` generates N pairs from a small built-in grammar. In this one, each sentence has
  # several right word orders. For real text, give URLs, or paths relative to this file. If you give
  # only `train`, the validation and test sets are held out from it (docs/own-data.md):
  #   train: data/corpus.tsv
  #   valid: {source: data/valid.en, target: data/valid.de.gz}
  train: {synthetic: 6000, grammar: free-order}
  valid: {synthetic: 200, grammar: free-order}
  test:
    synthetic: {synthetic: 300, grammar: free-order}   # any number of test sets, each with a name

# SeedDiv: each of k teachers, trained with its own seed, gives one reference for every sentence.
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

# A variant is a named set of overrides. It reuses every step that they do not affect.
# variants:
#   deeper: {student: {model: {decoder_layers: 3}}}

# The tables that `snakemake` makes when it is given no target.
tables:
  - main
  - diversity
  # - {name: depth, variants: [ddrs, deeper], columns: [bleu, chrf]}
