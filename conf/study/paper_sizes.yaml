# Depth against width, as in Biasutto-Lervat and Ouni (2018): 640 runs.

config: ../tuning/train_brnn_paper.yaml    # relative to this file
grid:
    model_conf.layers: [1, 2, 3, 4]
    model_conf.units: [32, 64, 96, 128, 160, 192, 224, 256]
seeds: 20
