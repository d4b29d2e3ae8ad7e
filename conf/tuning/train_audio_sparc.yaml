# A baseline: the method of SPARC (Cho et al., 2024), a linear map from one layer of a speech
# encoder and then a 10 Hz low-pass filter. Theirs is layer 9 of microsoft/wavlm-large.

inputs: [speech]
frontend: encoder
frontend_conf:
    name: openai/whisper-small
    layers: [5]

model: linear
model_conf:
    stride: 4
    cutoff_hz: 10.0

optim: adam
optim_conf:
    lr: 1.0e-3
average_updates: 300
patience: 6
max_epoch: 200
seed: 0
