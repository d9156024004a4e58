# ddrs-lean against its autoregressive rival, on the catalogues of libreoffice.yaml. That file says
# how to work offline.

name: libreoffice-speed
preset: small

data:
  source_language: en
  target_language: de
  # Strings repeat with small changes within a catalogue, so whole catalogues are held out.
  train:
    <<: &catalogues
      url: https://github.com/LibreOffice/translations/archive/refs/tags/libreoffice-7.4.7.2.tar.gz
      local_name: libreoffice-7.4.7-de.tar.xz
      accelerators: "~_"
    include: de/*
    exclude:
      - &impress de/helpcontent2/source/text/simpress/guide.po
      - &math de/helpcontent2/source/text/smath/guide.po
      - &reports de/reportdesign/messages.po
      - &dialogs de/uui/messages.po
      - &calc de/helpcontent2/source/text/scalc/guide.po
      - &databases de/dbaccess/messages.po
  valid: {<<: *catalogues, include: [*impress, *math, *reports, *dialogs]}
  test:
    catalogues: {<<: *catalogues, include: [*calc, *databases]}
  protect: ['\$[0-9]\b(?![.,][0-9])']   # the variables $1 to $9
  score_without_tags: true
  subwords: {size: 8000, placeholders: true}
  clean: {max_length: 120}

references: [human]

# The smaller size of each side, and other beams. Greedy decoding keeps the rival's LM.
variants:
  lean-greedy: {extends: ddrs-lean, student: &greedy {decoding: {beam: 1}, lm: null, blank_penalty: auto}}
  lean-small: {extends: ddrs-lean, student: {model: {encoder_layers: 2}}}
  lean-small-greedy: {extends: lean-small, student: *greedy}
  at-greedy: {extends: at-lean, student: {decoding: {beam: 1}}}
  at-beam-2: {extends: at-lean, student: {decoding: {beam: 2}}}
  at-beam-8: {extends: at-lean, student: {decoding: {beam: 8}}}
  at-small: {extends: at-lean, student: {model: {encoder_layers: 1}}}
  at-small-greedy: {extends: at-small, student: {decoding: {beam: 1}}}
  # CTranslate2 has neither local mixing nor an LM.
  at-plain: {extends: at-lean, student: {model: {local_mixing: 0}, lm: null}}
  at-plain-greedy: {extends: at-plain, student: {decoding: {beam: 1}}}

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
    variants: [ddrs-lean, lean-greedy, lean-small, lean-small-greedy, at-lean, at-greedy, at-beam-2,
               at-beam-8, at-small, at-small-greedy, at-plain, at-plain-greedy]
    engines: {at-plain: &both [native, ctranslate2], at-plain-greedy: *both}
    <<: *timing
