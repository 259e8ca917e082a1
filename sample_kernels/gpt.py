"""A language model in the style of GPT-2. Its whole forward pass is one operator."""

import math

import cupy as cp
from layers import attention, embedding, layer_norm, linear

GELU_SCALE = math.sqrt(2 / math.pi)


def gelu(x):
    return 0.5 * x * (1 + cp.tanh(GELU_SCALE * (x + 0.044715 * x * x * x)))


def _block(x, layer, heads):
    normed = layer_norm(x, layer["attention_scale"], layer["attention_shift"])
    mixed = attention(linear(normed, layer["qkv"], layer["qkv_bias"]), heads)
    x = x + linear(mixed, layer["merge"], layer["merge_bias"])

    normed = layer_norm(x, layer["mlp_scale"], layer["mlp_shift"])
    hidden = gelu(linear(normed, layer["up"], layer["up_bias"]))
    return x + linear(hidden, layer["down"], layer["down_bias"])


def gpt(ids, weights, heads):
    """For each token, the logits of the next."""
    tokens = ids.shape[0]
    if tokens > weights["positions"].shape[0]:
        raise ValueError(f"{tokens} tokens are more than the model has positions for")
    x = embedding(weights["words"], ids) + weights["positions"][:tokens]
    for layer in weights["layers"]:
        x = _block(x, layer, heads)
    x = layer_norm(x, weights["final_scale"], weights["final_shift"])
    # The table of words serves as the last layer too.
    return linear(x, weights["words"].T)
