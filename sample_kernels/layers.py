"""The sample kernels as a program calls them: each operator takes CuPy arrays and returns a new one."""

import cupy as cp
from embedding import embedding as launch_embedding
from flash_attention import flash_attention as launch_attention
from histogram import histogram as launch_histogram
from layer_norm import layer_norm as launch_layer_norm
from matmul import matmul as launch_matmul
from rms_norm import rms_norm as launch_rms_norm
from softmax import softmax as launch_softmax
from swiglu import swiglu as launch_swiglu


def softmax(x):
    """Over the last axis."""
    rows = x.reshape(-1, x.shape[-1])
    out = cp.empty(rows.shape, x.dtype)
    launch_softmax(cp.cuda.get_current_stream(), rows, out)
    return out.reshape(x.shape)


def rms_norm(x, weight, eps=1e-6):
    """Over the last axis."""
    width = x.shape[-1]
    if weight.shape != (width,):
        raise ValueError(f"weight must have {width} elements")
    rows = x.reshape(-1, width)
    out = cp.empty(rows.shape, x.dtype)
    launch_rms_norm(cp.cuda.get_current_stream(), rows, weight, out, eps)
    return out.reshape(x.shape)


def layer_norm(x, weight, bias, eps=1e-5):
    """Of each row."""
    rows, width = x.shape
    if weight.shape != (width,) or bias.shape != (width,):
        raise ValueError(f"weight and bias must have {width} elements")
    out = cp.empty(x.shape, x.dtype)
    # Only a backward pass would read these.
    means = cp.empty(rows, cp.float32)
    rstds = cp.empty(rows, cp.float32)
    launch_layer_norm(cp.cuda.get_current_stream(), x, weight, bias, out, means, rstds, eps)
    return out


def swiglu(x):
    """Each row holds the gates, and then the values that they weigh."""
    rows, width = x.shape
    assert width % 2 == 0, "a row must have two halves"
    half = width // 2
    out = cp.empty((rows, half), x.dtype)
    launch_swiglu(cp.cuda.get_current_stream(), x[:, :half], x[:, half:], out)
    return out


def embedding(table, ids):
    """The rows of `table` that `ids` names."""
    out = cp.empty((ids.shape[0], table.shape[1]), table.dtype)
    launch_embedding(cp.cuda.get_current_stream(), table, ids, out)
    return out


def linear(x, weight, bias=None):
    """x @ weight + bias"""
    rows, depth = x.shape
    if weight.shape[0] != depth:
        raise ValueError(f"x has {depth} columns, and weight has {weight.shape[0]} rows")
    out = cp.empty((rows, weight.shape[1]), x.dtype)
    # A few rows would leave most of a tall tile empty.
    tile = 32 if rows <= 32 else 64
    launch_matmul(cp.cuda.get_current_stream(), x, weight, out, tile, tile)
    if bias is not None:
        out += bias
    return out


def attention(qkv, heads):
    """Causal self-attention. A token's row holds all heads' queries, then their keys, then their values."""
    tokens, width = qkv.shape
    if width % (3 * heads) != 0:
        raise ValueError(f"{width} columns are not three times {heads} heads")
    head_size = width // (3 * heads)
    # The kernel follows strides, so nothing is copied.
    parts = qkv.reshape(tokens, 3, heads, head_size).transpose(1, 2, 0, 3)
    out = cp.empty((tokens, heads, head_size), qkv.dtype)
    by_head = out.transpose(1, 0, 2)
    launch_attention(cp.cuda.get_current_stream(), parts[0], parts[1], parts[2], by_head, causal=True)
    return out.reshape(tokens, heads * head_size)


def histogram(values, bins, low, high):
    """How many values fall into each of `bins` equal bins."""
    counts = cp.zeros(bins, cp.int32)
    launch_histogram(cp.cuda.get_current_stream(), values.reshape(-1), counts, low, high)
    return counts
