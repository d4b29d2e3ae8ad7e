# A baseline: the first paper's 2 x 128 LSTM and its training, on acoustic features.

inputs: [speech]
frontend: lsf        # lsf, log_mel or mfcc

model: brnn
model_conf:
    cell: lstm       # gru or lstm
    layers: 2
    units: 128       # in each direction
    merge: concat    # concat, sum or product

batch_size: 1        # utterances an update
grad_clip: .inf      # no clipping
optim: adam
optim_conf:
    lr: 1.0e-3
    betas: [0.9, 0.999]
    eps: 1.0e-8
    fused: true      # the same update, in one pass

# Halve the rate after 5 epochs without a better validation loss: torch acts on the
# first one past its patience. Stop after more than 10.
scheduler: reducelronplateau
scheduler_conf:
    factor: 0.5
    patience: 4
    threshold: 0.0
patience: 10
max_epoch: 500
seed: 0
