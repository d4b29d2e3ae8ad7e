# One of ESPnet's own encoders, from phones. `encoder` and `encoder_conf` are as in its ASR task.

phone_inputs: [features, timing]

model: espnet
model_conf:
    stride: 4    # frames a step. The encoder itself must keep every step
encoder: conformer
encoder_conf:
    output_size: 64
    attention_heads: 2
    linear_units: 128
    num_blocks: 2
    dropout_rate: 0.1
    positional_dropout_rate: 0.1
    rel_pos_type: latest
    macaron_style: false
    cnn_module_kernel: 15

loss: rmse
optim: adamw
optim_conf:
    lr: 2.0e-3
    weight_decay: 0.1
    fused: true
average_updates: 300

scheduler: reducelronplateau
scheduler_conf:
    factor: 0.5
    patience: 2
    threshold: 0.0
patience: 6
max_epoch: 200
seed: 0
