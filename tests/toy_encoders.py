"""Tiny encoders with random weights."""

import numpy as np
import torch
import transformers

TINY = {
    "hidden_size": 16,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "conv_dim": [8] * 7,
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
}
STABLE = TINY | {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}
WHISPER = {"d_model": 24, "encoder_layers": 3, "decoder_layers": 1, "num_mel_bins": 128}
FAMILIES = {
    "wav2vec2": ("Wav2Vec2ForCTC", TINY),
    "xls-r": ("Wav2Vec2ForPreTraining", STABLE),
    "mms": ("Wav2Vec2ForCTC", STABLE | {"adapter_attn_dim": 4}),
    "hubert": ("HubertModel", TINY),
    "wavlm": ("WavLMModel", TINY),
    "whisper": ("WhisperForConditionalGeneration", WHISPER),
}


def make_folder(folder, family="hubert"):
    """Save a model of that family with random weights."""
    name, options = FAMILIES[family]
    kind = getattr(transformers, name)
    torch.manual_seed(0)
    model = kind(kind.config_class(**options)).eval()
    model.save_pretrained(folder)
    return model.base_model


def correlation(rows, others):
    return np.corrcoef(rows.ravel(), others.ravel())[0, 1]
