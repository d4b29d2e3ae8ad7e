# Twelve short runs, to see a study work in a few minutes. They are too short to compare anything.

config: ../tuning/train_brnn_paper.yaml    # relative to this file
settings:                                  # put over the config in every run
    max_epoch: 5
grid:                                      # every combination is a system
    model_conf.cell: [lstm, gru]
    model_conf.units: [32, 64]
seeds: 3
