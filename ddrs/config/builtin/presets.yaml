# A preset is a size of model and schedule. Each is laid over `base`, and a config over its preset.
# Its `variants` are laid over the built-in ones, and so reach those that extend them.

# Shao et al. (2022) on WMT14, as their released code has it: days on eight GPUs.
base:
  data:
    held_out: 0.001
    subwords: {kind: sentencepiece}
    clean: {max_ratio: 9, duplicates: true, script: true, overlap: true}
  teacher:
    model: {size: base}
    training: {updates: 150000, tokens_per_update: 32768, learning_rate: 7e-4, warmup: 4000,
               checkpoints: 30, average: 5}
    decoding: {beam: 5, length_penalty: 0.6}
    shards: 8
  student:
    model: {kind: ctc, size: base, activation: gelu, positions: learned, init: normal,
            shared_embeddings: false}
    training: {updates: 300000, tokens_per_update: 32768, learning_rate: 5e-4, warmup: 10000,
               dropout: 0.2, weight_decay: 0.01, checkpoints: 60, average: 5}
  finetune:
    training: {updates: 3000, tokens_per_update: 32768, learning_rate: 2e-5, warmup: 500,
               weight_decay: 0.01, checkpoints: 6}
  variants:
    # NMLA's schedule in Shao and Feng (2022).
    ddrs-plus: {finetune: {training: {updates: x2, tokens_per_update: x8, learning_rate: 3e-4}}}

big:
  teacher: {model: {size: big}}
  student: {model: {size: big}}

# Tens of thousands of pairs: under an hour on two cores. Chosen on Multi30k's validation set.
small:
  data:
    held_out: 0.01
    subwords: {merges: 3000, size: 3500}
  teacher:
    model: {size: small, norm: pre}
    training: {updates: 3000, tokens_per_update: 1000, learning_rate: 6e-3, warmup: 300,
               schedule: linear, weight_decay: 0.1, checkpoints: 5, average: 1}
    # At 0.6 a small teacher writes too little, and its student less still.
    decoding: {length_penalty: 2}
    shards: 2
  student:
    model: &small-student {size: small, norm: pre, activation: relu, positions: sinusoidal,
                           init: xavier, shared_embeddings: true, frames_per_token: 2}
    training: {updates: 2500, tokens_per_update: 1000, learning_rate: 6e-3, warmup: 300,
               schedule: linear, dropout: 0, weight_decay: 0.1, checkpoints: 5, average: 1}
  finetune:
    estimator: leave_one_out
    training: {updates: 200, tokens_per_update: 1000, learning_rate: 1e-3, warmup: 20,
               schedule: linear, dropout: 0, checkpoints: 2}
  variants: &small-variants
    ddrs-plus: {finetune: {training: {updates: x4, tokens_per_update: x1, learning_rate: 1e-3}}}
    at-fast: &fast {student: {model: {encoder_layers: 3}, shortlist: {frequent: 200}}}
    ddrs-fast: *fast
    ddrs-lean:
      student:
        model: {encoder_layers: 3}
        training: {updates: x2, dropout: 0.1}
        shortlist: {frequent: 100, per_token: 10}
    at-lean: {student: {model: {encoder_layers: 2}}}

# Hundreds of thousands of pairs. ddrs-lean takes about an hour on one core, and was chosen on
# Europarl. The teachers and the paper's students take hours on a GPU, and have not been tuned.
medium:
  data:
    held_out: 0.005
    subwords: {merges: 12000, size: 16000}
  teacher:
    model: {size: medium, norm: pre}
    training: &medium {updates: 12000, tokens_per_update: 4000, learning_rate: 2e-3, warmup: 1000,
                       schedule: linear, dropout: 0.1, weight_decay: 0.1, checkpoints: 10, average: 1}
    decoding: {length_penalty: 1}
    shards: 4
  student:
    model: {<<: *small-student, size: medium}
    training: *medium
  finetune:
    estimator: leave_one_out
    training: {updates: 500, tokens_per_update: 4000, learning_rate: 3e-4, warmup: 50,
               schedule: linear, dropout: 0, checkpoints: 2}
  variants:
    ddrs-plus: {finetune: {training: {updates: x4, tokens_per_update: x1}}}
    ddrs-lean:
      student:
        model: {width: 160, heads: 5, feedforward: 320, encoder_layers: 4}
        training: {tokens_per_update: 1500, learning_rate: 4e-3, warmup: 400, dropout: 0, checkpoints: 4}
        shortlist: {frequent: 300, per_token: 20}
    at-lean: {student: {model: {encoder_layers: 2, decoder_layers: 2}}}

# For trying a config out: a few minutes on two cores.
tiny: &tiny
  data:
    held_out: 0.01
    subwords: {merges: 600, size: 900}
  teacher:
    model: {size: tiny, norm: pre}
    training: {updates: 500, tokens_per_update: 400, learning_rate: 8e-3, warmup: 50,
               schedule: linear, dropout: 0, weight_decay: 0.1, checkpoints: 2, average: 1}
    shards: 1
  student:
    model: &tiny-student {<<: *small-student, size: tiny}
    training: &tiny-training {updates: 900, tokens_per_update: 400, learning_rate: 4e-3, warmup: 50,
                              schedule: linear, dropout: 0, weight_decay: 0.1, checkpoints: 3, average: 1}
  finetune:
    estimator: leave_one_out
    training: {updates: 100, tokens_per_update: 400, learning_rate: 1e-3, warmup: 10,
               schedule: linear, dropout: 0, checkpoints: 2}
  variants: *small-variants

# tiny, with a student that trains for long enough to settle on one word order. At this width,
# bfloat16 only slows a CPU down.
demo:
  <<: *tiny
  student:
    model: *tiny-student
    training: {<<: *tiny-training, updates: 2000, learning_rate: 8e-3, warmup: 100, precision: float32}
