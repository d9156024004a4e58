# Figures copied from the papers, keyed by recipe, table, test set (or corpus), variant, column.
# This is not a recipe. A figure is shown, in a column marked as published, only in a row whose
# languages, training data and test set are those of the recipe.

wmt14-en-de:
  paper: &ddrs Shao et al. (2022)
  tables:
    table-2: &en-de
      newstest2014:
        teacher-1: {compound_split_bleu: 27.51, speedup: 1.0}
        at-ensemble: {compound_split_bleu: 28.04, speedup: 1.0}
        ctc: {compound_split_bleu: 26.09, speedup: 14.7}
        ctc-ensemble: {compound_split_bleu: 26.35, speedup: 14.7}
        ddrs-no-rl: {compound_split_bleu: 27.18, speedup: 14.7}
        ddrs: {compound_split_bleu: 27.60, speedup: 14.7}
        ddrs-beam-lm: {compound_split_bleu: 28.33, speedup: 5.0}
    main: *en-de
    table-5:
      newstest2014:
        ctc: {valid_compound_split_bleu: 24.57, compound_split_bleu: 26.09}
        l-sum: {valid_compound_split_bleu: 24.61, compound_split_bleu: 25.97}
        l-mid: {valid_compound_split_bleu: 25.23, compound_split_bleu: 26.90}
        l-max: {valid_compound_split_bleu: 25.31, compound_split_bleu: 26.88}
        lambda-0: {valid_compound_split_bleu: 25.41, compound_split_bleu: 26.99}
        lambda-1of3: {valid_compound_split_bleu: 25.48, compound_split_bleu: 27.13}
        lambda-2of3: {valid_compound_split_bleu: 25.59, compound_split_bleu: 27.18}
        lambda-1: {valid_compound_split_bleu: 25.45, compound_split_bleu: 27.09}
        reward-random: {valid_compound_split_bleu: 25.63, compound_split_bleu: 27.26}
        reward-average: {valid_compound_split_bleu: 25.79, compound_split_bleu: 27.51}
        reward-max: {valid_compound_split_bleu: 25.92, compound_split_bleu: 27.60}
    table-6:
      newstest2014:
        at-ce: {compound_split_bleu: 27.70}
        at-sum: {compound_split_bleu: 28.08}
        at-mid: {compound_split_bleu: 27.37}
        at-max: {compound_split_bleu: 27.21}
        ctc: {compound_split_bleu: 26.09}
        l-sum: {compound_split_bleu: 25.97}
        l-mid: {compound_split_bleu: 26.90}
        l-max: {compound_split_bleu: 26.88}
    table-7:
      newstest2014:
        hard-moe: {pairwise_bleu: 53.57, reference_bleu: 24.77, valid_compound_split_bleu: 24.51}
        concrete-dropout: {pairwise_bleu: 69.71, reference_bleu: 26.23, valid_compound_split_bleu: 25.35}
        seeddiv: {pairwise_bleu: 59.87, reference_bleu: 26.99, valid_compound_split_bleu: 25.92}
    table-8:
      newstest2014:
        ctc: {compound_split_bleu: 26.09}
        ctc-rl-bleu: {compound_split_bleu: 26.48}
        ctc-rl-meteor: {compound_split_bleu: 26.44}
        ctc-rl-gleu: {compound_split_bleu: 26.58}
        ctc-rl-bertscore: {compound_split_bleu: 26.51}
        ctc-rl-bleurt: {compound_split_bleu: 26.66}
    table-9:
      valid:
        k-1: {compound_split_bleu: 25.0}
        k-2: {compound_split_bleu: 25.6}
        k-3: {compound_split_bleu: 25.9}
        k-5: {compound_split_bleu: 26.0}
        k-8: {compound_split_bleu: 26.1}
    table-10:
      newstest2014:
        ctc-batch-x2: {compound_split_bleu: 26.34}
        ctc-batch-x4: {compound_split_bleu: 26.59}

wmt14-de-en:
  paper: *ddrs
  tables:
    table-2: &de-en
      newstest2014:
        teacher-1: {compound_split_bleu: 31.52}
        at-ensemble: {compound_split_bleu: 32.17}
        ctc: {compound_split_bleu: 29.50}
        ctc-ensemble: {compound_split_bleu: 29.73}
        ddrs-no-rl: {compound_split_bleu: 30.91}
        ddrs: {compound_split_bleu: 31.48}
        ddrs-beam-lm: {compound_split_bleu: 32.43}
    main: *de-en
    table-8:
      newstest2014:
        ctc: {compound_split_bleu: 29.50}
        ctc-rl-bleu: {compound_split_bleu: 30.02}
        ctc-rl-meteor: {compound_split_bleu: 29.95}
        ctc-rl-gleu: {compound_split_bleu: 29.96}
        ctc-rl-bertscore: {compound_split_bleu: 30.20}
        ctc-rl-bleurt: {compound_split_bleu: 30.05}

wmt16-en-ro:
  paper: *ddrs
  tables:
    table-2:
      newstest2016:
        teacher-1: {no_diacritics_bleu: 34.39}
        at-ensemble: {no_diacritics_bleu: 35.10}
        ctc: {no_diacritics_bleu: 33.55}
        ctc-ensemble: {no_diacritics_bleu: 33.51}
        ddrs-no-rl: {no_diacritics_bleu: 34.42}
        ddrs: {no_diacritics_bleu: 34.60}
        ddrs-beam-lm: {no_diacritics_bleu: 35.42}
    table-8:
      newstest2016:
        ctc: {no_diacritics_bleu: 33.55}
        ctc-rl-bleu: {no_diacritics_bleu: 33.64}
        ctc-rl-meteor: {no_diacritics_bleu: 33.68}
        ctc-rl-gleu: {no_diacritics_bleu: 33.59}
        ctc-rl-bertscore: {no_diacritics_bleu: 33.69}
        ctc-rl-bleurt: {no_diacritics_bleu: 33.71}

wmt16-ro-en:
  paper: *ddrs
  tables:
    table-2: &ro-en
      newstest2016:
        teacher-1: {compound_split_bleu: 33.76}
        at-ensemble: {compound_split_bleu: 34.83}
        ctc: {compound_split_bleu: 32.98}
        ctc-ensemble: {compound_split_bleu: 32.82}
        ddrs-no-rl: {compound_split_bleu: 34.31}
        ddrs: {compound_split_bleu: 34.65}
        ddrs-beam-lm: {compound_split_bleu: 35.81}
    main: *ro-en
    table-8:
      newstest2016:
        ctc: {compound_split_bleu: 32.98}
        ctc-rl-bleu: {compound_split_bleu: 33.31}
        ctc-rl-meteor: {compound_split_bleu: 33.25}
        ctc-rl-gleu: {compound_split_bleu: 33.34}
        ctc-rl-bertscore: {compound_split_bleu: 33.42}
        ctc-rl-bleurt: {compound_split_bleu: 33.35}

wmt14-en-fr:
  paper: *ddrs
  tables:
    table-4: &en-fr
      newstest2014:
        teacher-1: {compound_split_bleu: 40.15}
        ctc: {compound_split_bleu: 38.40}
        ddrs: {compound_split_bleu: 39.91}
        ddrs-beam-lm: {compound_split_bleu: 40.59}
    table-2: *en-fr
    main: *en-fr

# The same test set, and a three-hundredth of the training data.
europarl:
  paper: Shao et al. (2022), who trained Transformer-base on all of WMT14
  tables: {table-2: *en-fr}

iwslt14-de-en:
  paper: *ddrs
  tables:
    table-4: &iwslt
      iwslt14-test:
        teacher-1: {compound_split_bleu: 34.17}
        ctc: {compound_split_bleu: 31.37}
        ddrs: {compound_split_bleu: 33.12}
        ddrs-beam-lm: {compound_split_bleu: 34.74}
    main: *iwslt

wmt14-en-de-big:
  paper: *ddrs
  tables:
    table-3:
      newstest2014:
        teacher-1: {compound_split_bleu: 27.51, speedup: 1.0}
        teacher-big: {compound_split_bleu: 28.64, speedup: 0.9}
        teacher-big-r2l: {compound_split_bleu: 27.96, speedup: 0.9}
        ddrs-base-of-big: {compound_split_bleu: 27.99, speedup: 14.7}
        ddrs-base-of-big-beam-lm: {compound_split_bleu: 28.95, speedup: 5.0}
        ddrs-big: {compound_split_bleu: 28.84, speedup: 14.1}
        ddrs-big-beam-lm: {compound_split_bleu: 29.82, speedup: 4.8}

wmt21-en-de:
  paper: &helcl Helcl et al. (2022)
  comet: wmt20-comet-da
  tables:
    helcl-table-1: &sizes  # the paper rounds these to the nearest 100,000
      parallel, clean: {nar-large: {raw_size: 3900000, cleaned_size: 3100000}}
      parallel, noisy: {nar-large: {raw_size: 92000000, cleaned_size: 84600000}}
      monolingual, en: {nar-large: {raw_size: 93100000, cleaned_size: 91000000}}
      monolingual, de: {nar-large: {raw_size: 149900000, cleaned_size: 146200000}}
    helcl-table-2:
      newstest2014:
        nar-large: {bleu: 28.4}
        nar-base: {bleu: 23.7}
        nar-small: {bleu: 23.6}
        nar-micro: {bleu: 25.0}
        nar-tiny: {bleu: 20.3}
    helcl-table-3:
      newstest2021:
        ar-large: {comet: 0.4110, bleu: 50.5, bleu_interval: 1.3}
        ar-large-beam: {comet: 0.4053, bleu: 50.8, bleu_interval: 1.3}
        ar-large-ensemble: {comet: 0.4332, bleu: 52.2, bleu_interval: 1.3}
        ar-base: {comet: 0.3881, bleu: 47.9, bleu_interval: 1.3}
        ar-base-beam: {comet: 0.3873, bleu: 48.0, bleu_interval: 1.3}
        ar-student: {comet: 0.4550, bleu: 51.6, bleu_interval: 1.2}
        nar-large: {comet: 0.1485, bleu: 47.8, bleu_interval: 1.2}
        nar-base: {comet: -0.0521, bleu: 41.8, bleu_interval: 1.1}
        nar-small: {comet: -0.0752, bleu: 41.9, bleu_interval: 1.1}
        nar-micro: {comet: -0.0083, bleu: 43.5, bleu_interval: 1.1}
        nar-tiny: {comet: -0.3333, bleu: 34.7, bleu_interval: 1.0}
    helcl-table-5:  # no times: the paper measured them on another text, of a million sentences
      newstest2021:
        edinburgh-base: {chrf: 61.5, comet: 0.527, bleu: 55.3}
        ar-large: {chrf: 59.2, comet: 0.411, bleu: 50.5}
        ar-student: {chrf: 59.5, comet: 0.455, bleu: 51.6}
        nar-large: {chrf: 58.6, comet: 0.149, bleu: 47.8}
        nar-micro: {chrf: 57.3, comet: -0.008, bleu: 43.5}

wmt21-de-en:
  paper: *helcl
  tables:
    helcl-table-1: *sizes
    helcl-table-2:
      newstest2014:
        nar-large: {bleu: 31.3}
        nar-base: {bleu: 30.3}
        nar-small: {bleu: 29.1}
        nar-micro: {bleu: 27.5}
        nar-tiny: {bleu: 21.7}
