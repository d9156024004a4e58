# English-French news from a sample of Europarl v7 (Koehn, 2005), which is part of the DDRS paper's
# WMT14 English-French data. The test set is the paper's. To work offline, set DDRS_DATA to a folder
# with the files that `local_name` gives.

name: europarl
preset: medium

data:
  source_language: en
  target_language: fr
  train:
    url: https://www.statmt.org/europarl/v7/fr-en.tgz
    local_name: europarl-en-fr.tsv.xz
  valid:
    source:
      url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/master/testsets/eng-fra/newstest2013.eng
      local_name: newstest2013.en.gz
    target:
      url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/master/testsets/eng-fra/newstest2013.fra
      local_name: newstest2013.fr.gz
  test:
    newstest2014:
      source:
        url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/master/testsets/eng-fra/newstest2014.eng
        local_name: newstest2014.en.gz
      target:
        url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/master/testsets/eng-fra/newstest2014.fra
        local_name: newstest2014.fr.gz
  normalise_punctuation: true   # Europarl's French has two kinds of apostrophe
  subwords: {elisions: true}
  clean: {max_pairs: 330000, max_length: 120, max_ratio: 3}

references: [human]

# The smaller size of each side, and other beams. Greedy decoding keeps the rival's LM.
variants:
  lean-greedy: {extends: ddrs-lean, student: &greedy {decoding: {beam: 1}, lm: null, blank_penalty: auto}}
  lean-small:
    extends: ddrs-lean
    schedule_scale: &short x0.4
    student: {model: {<<: &narrow {width: 128, heads: 4, feedforward: 256}, encoder_layers: 3}}
  lean-small-greedy: {extends: lean-small, student: *greedy}
  at-greedy: {extends: at-lean, student: {decoding: {beam: 1}}}
  at-beam-2: {extends: at-lean, student: {decoding: {beam: 2}}}
  at-beam-8: {extends: at-lean, student: {decoding: {beam: 8}}}
  at-small: {extends: at-lean, schedule_scale: *short, student: {model: {<<: *narrow, decoder_layers: 1}}}
  at-small-greedy: {extends: at-small, student: {decoding: {beam: 1}}}
  at-small-beam-8: {extends: at-small, student: {decoding: {beam: 8}}}
  # Shorter training.
  lean-1of4: {extends: ddrs-lean, schedule_scale: x1/4}
  lean-1of16: {extends: ddrs-lean, schedule_scale: x1/16}
  # The paper's rows, at a size that two cores allow. All have the same layers and faster training.
  ddrs: &paper
    data: {subwords: {size: 8000}, clean: {max_pairs: 80000}}
    references: {teachers: 3}
    teacher:
      model: &small {size: small, decoder_layers: 1, local_mixing: 5}
      training: &brief {updates: 4000, tokens_per_update: 1000, learning_rate: 6e-3, warmup: 300,
                        dropout: 0, checkpoints: 2, optimiser: muon, sampled_softmax: 400}
      label_smoothing: 0
      decoding: {beam: 4}
      shards: 1
    student: {model: *small, training: *brief}
    finetune: {training: {updates: 200, tokens_per_update: 1000, learning_rate: 1e-3, warmup: 20}}
  ctc: *paper
  ddrs-no-rl: *paper
  ddrs-beam-lm: *paper
  teacher-1: {extends: ddrs, role: teacher, references: {teachers: 1}}
  teacher-2: {extends: teacher-1, teacher: {training: {seed: 2}}}
  teacher-3: {extends: teacher-1, teacher: {training: {seed: 3}}}
  firefox:   # Mozilla's `tiny` model, of 17M parameters and from far more data
    outputs:
      newstest2014:
        url: https://raw.githubusercontent.com/mozilla/firefox-translations-models/main/evaluation/en-fr/wmt14.bergamot-tiny.fr
        local_name: newstest2014.firefox-tiny.fr.gz

tables:
  - name: fair
    title: ddrs-lean beside its rival, on the validation set
    variants: &fair [ddrs-lean, lean-greedy, at-beam-8, at-lean, at-greedy]
    columns: [updates, beam, parameters, bleu, bleu_p, chrf, chrf_p, length_ratio, dropped_content,
              invented_words]
    split: valid
  - name: quality
    title: The same, on the test set
    variants: [ddrs-lean, at-lean, firefox]
    columns: [bleu, bleu_p, chrf, chrf_p, length_ratio, dropped_content,
              invented_words]
  - name: fair-speed
    title: Their speed
    variants: *fair
    <<: &timing
      scenarios: [one-core-batched, all-cores-batched, one-core-latency]
      run_seconds: 2
      columns: [seconds, spread, bleu, speedup_at_equal_bleu, equal_rival]
  - name: two-seeds
    default: false
    title: The pair, with two seeds
    variants: [ddrs-lean, at-lean]
    columns: [bleu, bleu_p, chrf, chrf_p]
    seeds: 2
  - name: frontier
    default: false
    title: Quality against speed
    variants: [ddrs-lean, lean-greedy, lean-small, lean-small-greedy, at-lean, at-greedy, at-beam-2,
               at-beam-8, at-small, at-small-greedy, at-small-beam-8]
    <<: *timing
  - name: budget
    default: false
    title: What more training buys
    variants: [lean-1of16, lean-1of4, lean-small, ddrs-lean]
    columns: [updates, training_hours, bleu, chrf, dropped_content]
    split: valid
    plot: {x: training_hours, y: bleu}
  - name: table-2
    default: false
    caption: >-
      The paper's English-French figures are in its Table 4, which has no row without RL. They are
      from all of WMT14, so compare only their order and their gains.
    variants: [teacher-1, teacher-2, teacher-3, ctc, ddrs-no-rl, ddrs, ddrs-beam-lm]
    columns: [bleu, bleu_interval, bleu_p, chrf, chrf_p, length_ratio, compound_split_bleu]
