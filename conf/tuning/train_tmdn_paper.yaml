# The trajectory mixture density networks of Richmond (2009), trained as in the paper.
# train_tmdn.yaml trains the same networks in a small part of the time.

inputs: [speech]
frontend: lsf        # lsf, log_mel or mfcc

model: tmdn
model_conf:
    mixtures: [1, 2, 4]    # a network for each, for every channel
    units: 100
    context: [-9, -7, -5, -3, -1, 1, 3, 5, 7, 9]    # frames

optim: scg
# Stages of [subsets, updates on each].
subset_schedule: [[20, 5], [10, 10], [5, 20], [2, 50], [1, 2600]]
patience: 100        # updates of the last stage without a better validation loss, for each network
max_epoch: 300       # of 10 updates each
max_minutes: null    # a time budget; raise it later to go on
seed: 0
