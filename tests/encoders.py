"""Speech encoders of the real architectures, small enough to make in a test."""

import torch


def write_encoders(folder):
    import transformers as t

    torch.manual_seed(0)
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    widths = {"d_model": 32, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "init_std": 0.1}
    whisper = t.WhisperConfig(encoder_layers=3, decoder_layers=1, **heads, **widths)
    t.WhisperForConditionalGeneration(whisper).save_pretrained(folder / "whisper")
    t.WhisperFeatureExtractor().save_pretrained(folder / "whisper")
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    sizes |= {"intermediate_size": 16, "conv_dim": [8] * 7, "num_conv_pos_embeddings": 4}
    for name, model in {
        "wav2vec2": t.Wav2Vec2ForCTC,
        "hubert": t.HubertModel,
        "wavlm": t.WavLMModel,
    }.items():
        config = model.config_class(do_stable_layer_norm=name == "wavlm", **sizes)
        model(config).save_pretrained(folder / name)
        t.Wav2Vec2FeatureExtractor().save_pretrained(folder / name)
    return folder
