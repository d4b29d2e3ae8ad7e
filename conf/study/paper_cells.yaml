# LSTM against GRU, as in Biasutto-Lervat and Ouni (2018): 100 runs.

config: ../tuning/train_brnn_paper.yaml    # relative to this file
grid:
    model_conf.cell: [lstm, gru]
seeds: 50
