# Tunes a model of train_audio_best.yaml to a new speaker, on half a minute of speech or more.
# Add `--train_args "--pretrained MODEL" --valid_set train`: so little speech cannot choose an epoch.

inputs: [speech]
frontend: encoder
frontend_conf:
    name: openai/whisper-small
    layers: [2, 4, 6]

model: brnn
model_conf:
    front_units: 128
    layers: 2
    units: 64
    stride: 4
    dropout: 0.1
    input_dropout: 0.3

loss: rmse
optim: adam
optim_conf:
    lr: 1.0e-3
    fused: true
average_updates: 400
max_epoch: 25
seed: 0
