# The networks of train_tmdn_paper.yaml, trained on minibatches.

inputs: [speech]
frontend: lsf        # lsf, log_mel or mfcc

model: tmdn
model_conf:
    mixtures: [1, 2, 4]    # a network for each, for every channel
    units: 100
    context: [-9, -7, -5, -3, -1, 1, 3, 5, 7, 9]    # frames

optim: adam
optim_conf:
    lr: 6.0e-3
    fused: true         # the same update, in one pass
batch_frames: 256       # drawn from the whole training set
average_updates: 400    # what is validated and kept is a running average of the weights
patience: 3             # epochs without a better validation loss, for each network
max_epoch: 100
max_minutes: null       # a time budget; raise it later to go on
seed: 0
