# ddrs-lean against its autoregressive rival, on Multi30k English-German (Elliott, Frank, Sima'an and
# Specia, 2016). It has SentencePiece subwords, since Moses tokens would take longer than the model.
# The data is for non-commercial research and education. To work offline, set DDRS_DATA to a folder
# that holds these six files.

name: multi30k-speed
preset: small

data:
  source_language: en
  target_language: de
  train:
    source:
      url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/train.en.gz
      sha256: d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f
    target:
      url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/train.de.gz
      sha256: 726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6
  valid:
    source:
      url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/val.en.gz
      sha256: 14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28
    target:
      url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/val.de.gz
      sha256: f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a
  test:
    test_2016_flickr:
      source:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/test_2016_flickr.en.gz
        sha256: 611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9
      target:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/test_2016_flickr.de.gz
        sha256: 9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8
  clean: {max_ratio: null, duplicates: false, script: false, overlap: false}

references: [human]

# The smaller size of each side, and other beams. Greedy decoding keeps the rival's LM.
variants:
  lean-greedy: {extends: ddrs-lean, student: {decoding: {beam: 1}, lm: null, blank_penalty: auto}}
  lean-small: {extends: ddrs-lean, student: {model: {encoder_layers: 2}}}
  at-greedy: {extends: at-lean, student: {decoding: {beam: 1}}}
  at-beam-2: {extends: at-lean, student: {decoding: {beam: 2}}}
  at-beam-8: {extends: at-lean, student: {decoding: {beam: 8}}}
  at-small: {extends: at-lean, student: {model: {encoder_layers: 1}}}
  at-small-greedy: {extends: at-small, student: {decoding: {beam: 1}}}

tables:
  - name: fair
    title: ddrs-lean beside its rival, on the validation set
    variants: &fair [ddrs-lean, lean-greedy, at-beam-8, at-lean, at-greedy]
    columns: &quality [updates, beam, parameters, bleu, bleu_p, chrf, chrf_p, length_ratio, dropped_content,
              invented_words]
    split: valid
  - name: quality
    title: The same, on the test set
    variants: *fair
    columns: *quality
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
    variants: [ddrs-lean, lean-greedy, lean-small, at-lean, at-greedy, at-beam-2, at-beam-8, at-small,
               at-small-greedy]
    <<: *timing
