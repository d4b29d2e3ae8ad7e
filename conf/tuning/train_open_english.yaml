# The general model from audio, for tens of speakers and hours: `./run.sh --corpus open_english`.
# It is train_audio_best.yaml with a wider network, less weight decay, batches and a time budget.

inputs: [speech]
frontend: encoder
frontend_conf:
    name: openai/whisper-small    # on the Hugging Face Hub (1 GB), or a folder
    layers: [2, 4, 6]

model: brnn
model_conf:
    front_units: 256
    layers: 2
    units: 128
    stride: 4
    dropout: 0.1
    input_dropout: 0.3

loss: rmse
batch_size: 4
optim: adamw
optim_conf:
    lr: 2.0e-3
    weight_decay: 0.1
    fused: true
average_updates: 1000

scheduler: reducelronplateau
scheduler_conf:
    factor: 0.5
    patience: 1
    threshold: 0.0
patience: 6
max_epoch: 200
max_minutes: 25    # raise it and run again to train on
seed: 0
