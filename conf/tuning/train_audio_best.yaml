# Our most accurate model from audio: a GRU on the states of a frozen speech encoder.

inputs: [speech]
frontend: encoder
frontend_conf:
    name: openai/whisper-small    # on the Hugging Face Hub (1 GB), or a folder
    layers: [2, 4, 6]             # the front layer learns their mix, and no later one runs

model: brnn
model_conf:
    front_units: 128
    layers: 2
    units: 64
    stride: 4
    dropout: 0.1
    input_dropout: 0.3

loss: rmse
optim: adamw
optim_conf:
    lr: 2.0e-3
    weight_decay: 1.0
    fused: true
average_updates: 400

scheduler: reducelronplateau
scheduler_conf:
    factor: 0.5
    patience: 2
    threshold: 0.0
patience: 6
max_epoch: 200
seed: 0
