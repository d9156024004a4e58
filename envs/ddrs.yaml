# What the rules' jobs depend on.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - numpy==2.4.6
      - pydantic==2.14.4
      - sacrebleu==2.6.0
      - sacremoses==0.2.0
      - safetensors==0.8.0
      - subword-nmt==0.3.8
      - tensorboard==2.22.0
      - torch==2.13.0
      - typer==0.29.5
