# The default, and our most accurate model from phones. tuning/train_brnn_paper.yaml is the paper's.

phone_inputs: [features, timing]    # beside each frame's phone; `units` adds SentencePiece's

model: brnn
model_conf:
    cell: gru           # gru or lstm
    layers: 3
    units: 64           # in each direction
    merge: concat       # concat, sum or product
    stride: 4           # frames a step, so the recurrence runs at 50 Hz
    dropout: 0.1

loss: rmse              # the score itself, in mm
batch_size: 1           # utterances an update
optim: adam
optim_conf:
    lr: 2.0e-3
    fused: true         # the same update, in one pass
average_updates: 300    # what is validated and kept is a running average of the weights

scheduler: reducelronplateau
scheduler_conf:
    factor: 0.5
    patience: 2
    threshold: 0.0
patience: 6
max_epoch: 200
seed: 0
