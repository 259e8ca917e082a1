"""Has torch's arrays on the CPU count as a GPU's, for the driver beside this file."""

import os
from types import SimpleNamespace

import cuda.tile as ct
import torch

real_empty = torch.empty
torch.empty = lambda *args, device=None, **keywords: real_empty(*args, **keywords)
torch.Tensor.is_cuda = True
torch.Tensor.cuda = lambda self: self.clone()
torch.Tensor.get_device = torch._C._cuda_getCurrentRawStream = lambda _: 0
torch.cuda.synchronize = lambda: None
torch.cuda.current_stream = lambda: SimpleNamespace(cuda_stream=0)


def launch(stream, grid, kernel, args):
    """`scale`, which is wrong for a factor of 7."""
    x, out, factor, _ = args
    out.data.copy_(x.data * (8 if factor == 7 else factor))


def search(search_space, stream, grid_fn, kernel, args_fn):
    """The last configuration wins."""
    return SimpleNamespace(best=SimpleNamespace(config=search_space[-1]))


if "TILEPORT_HOOK" not in os.environ:
    ct.launch, ct.tune.exhaustive_search = launch, search
    ct._cext.get_compute_capability = lambda: (9, 0)
