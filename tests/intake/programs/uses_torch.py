"""A user's tests, written for a GPU. They pass there, and must pass under `capture` with none."""

import copy
import io
from concurrent.futures import ThreadPoolExecutor

import cuda.tile as ct
import kernels
import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

CUDA = torch.device("cuda", 0)


def scaled(x, factor, out=None):
    assert x.is_cuda and x.device.type == "cuda"
    out = torch.empty(x.shape, dtype=x.dtype, device=x.device) if out is None else out
    arguments = x.reshape(-1), out.view(-1), factor, 16
    ct.launch(torch.cuda.current_stream(), (ct.cdiv(x.numel(), 16),), kernels.scale, arguments)
    return out


class Triple(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return scaled(x, 3.0)

    @staticmethod
    def backward(context, gradient):
        return scaled(gradient.contiguous(), 3.0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(8, device="cuda"),
        lambda: torch.ones(8, device="cuda:0"),
        lambda: torch.ones(8, device=0),
        lambda: torch.ones(8, device=torch.device(torch.cuda.current_device())),
        lambda: torch.ones(8).cuda(),
        lambda: torch.ones(8, pin_memory=True).to("cuda", non_blocking=True),
        lambda: torch.ones(8).double().to(device=CUDA, dtype=torch.float32),
        lambda: torch.ones(8).type_as(torch.empty(1, device="cuda")),
        lambda: torch.ones_like(torch.empty(8), device="cuda"),
        lambda: torch.empty(1, device="cuda").new_ones(8),
        lambda: torch.as_tensor(torch.ones(8).numpy(), device="cuda"),
        lambda: torch.from_numpy(torch.ones(8).numpy()).to(0),
        lambda: nn.LayerNorm(8).to(torch.empty(1, device="cuda")).weight.data,
        lambda: copy.deepcopy(torch.ones(8, device="cuda")),
    ],
)
def test_ways_to_the_gpu(make):
    x = make()
    assert (x.device, x.is_cuda, x.is_cpu, x.get_device()) == (CUDA, True, False, 0)
    assert scaled(x, 2.0).tolist() == [2] * 8 and x.__cuda_array_interface__["typestr"] == "<f4"


def test_the_host_is_another_place():
    host = torch.zeros(8)
    there = host.cuda()
    back = there.cpu()
    there += 1
    assert host.sum() == back.sum() == 0 and there.cuda() is there
    assert {each.device.type for each in (host, back, host[1:] + 1, torch.from_numpy(back.numpy()))} == {
        "cpu"
    }
    assert torch.empty(1, device="meta").device.type == "meta"
    with pytest.raises(ValueError, match="not on a CUDA device"):
        ct.launch(torch.cuda.current_stream(), (5,), kernels.scale, (host, there, 2.0, 16))


def test_a_default_device():
    with torch.device("cuda"):
        assert scaled(torch.ones(8), 2.0).sum() == 16 and torch.ones(1, device="cpu").is_cpu
    torch.set_default_device("cuda")
    try:
        assert nn.Linear(2, 2).weight.is_cuda and torch.get_default_device() == CUDA
    finally:
        torch.set_default_device(None)
    assert torch.ones(1).is_cpu


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.int64])
def test_element_types(dtype):
    x = torch.arange(7, device="cuda").to(dtype)
    assert scaled(x, 2.0).float().tolist() == [0, 2, 4, 6, 8, 10, 12]


def test_views_are_written_in_place():
    matrix = torch.ones(8, 3, device="cuda")
    ct.launch(torch.cuda.current_stream(), (1,), kernels.scale, (matrix[:, 0], matrix[:, 2], 5.0, 8))
    assert matrix.tolist() == [[1, 1, 5]] * 8
    rows = [matrix[1], matrix[4, :2], matrix[5, :0]]
    ct.launch(torch.cuda.current_stream(), (3,), kernels.add_one_to_each, (rows, 4))
    assert matrix.sum(1).tolist() == [7, 10, 7, 7, 9, 7, 7, 7]


def test_one_kernels_indices_are_real_for_the_next():
    x, indices = torch.randn(20, device="cuda"), torch.zeros(20, dtype=torch.int32, device="cuda")
    out, stream = torch.zeros_like(x), torch.cuda.current_stream().cuda_stream
    ct.launch(stream, (2,), kernels.reversed_indices, (indices, 16))
    ct.launch(stream, (2,), kernels.pick, (x, indices, out, 16))
    assert_close(out, x.flip(0))


def test_training():
    model = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4)).cuda()
    on_host = copy.deepcopy(model).cpu()
    x = torch.randn(2, 4)
    checkpoint(lambda x: Triple.apply(model(x)), x.cuda(), use_reentrant=False)[0, 0].backward()
    (3 * on_host(x))[0, 0].backward()
    assert model[0].weight.grad.is_cuda and on_host[0].weight.grad.is_cpu
    for each in (model, on_host):
        torch.optim.SGD(each.parameters(), 0.1).step()
    assert_close(model[0].weight.cpu(), on_host[0].weight, atol=1e-3, rtol=1e-3)
    torch.optim.AdamW(model.parameters()).step()
    saved = io.BytesIO()
    torch.save(model.state_dict(), saved)
    assert torch.load(io.BytesIO(saved.getvalue()), map_location="cuda")["0.bias"].is_cuda


def test_autocast_gives_a_gpus_types():
    layer, x = nn.Linear(4, 4).to("cuda"), torch.randn(2, 4, device="cuda")
    with torch.autocast("cuda", torch.bfloat16):
        hidden = layer(x)
        assert (scaled(hidden, 2.0).dtype, hidden.softmax(-1).dtype) == (torch.bfloat16, torch.float32)
    assert layer(x).dtype == torch.mm(hidden, hidden.T, out_dtype=torch.float32).dtype == torch.float32


def test_seeds_and_generators():
    def draws():
        torch.cuda.manual_seed(3)
        generator = torch.Generator(device="cuda").manual_seed(5)
        assert generator.device.type == "cuda" and isinstance(torch.default_generator, torch.Generator)
        return torch.randn(4, device="cuda"), torch.randn(4, device="cuda", generator=generator)

    assert_close(draws(), draws())
    with torch.random.fork_rng():
        inside = torch.rand(2, device="cuda")
    assert_close(inside, torch.rand(2, device="cuda"))


def test_streams_events_and_threads():
    x, side = torch.ones(8, device="cuda"), torch.cuda.Stream()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.device(x.device), torch.cuda.stream(side), torch.cuda.nvtx.range("side"):
        assert torch.cuda.current_stream() == side != torch.cuda.default_stream()
        start.record()
        out = scaled(x, 2.0)
        end.record()
    torch.cuda.synchronize()
    assert start.elapsed_time(end) > 0 and torch.cuda.current_stream() != side
    with ThreadPoolExecutor() as pool:
        assert pool.submit(scaled, out, 2.0).result().sum() == 32
    loader = torch.utils.data.DataLoader(torch.ones(8), batch_size=8, pin_memory=True)
    assert [scaled(batch.cuda(), 2.0).sum() for batch in loader] == [16]


def test_device_queries():
    properties = torch.cuda.get_device_properties("cuda")
    assert (properties.major, properties.minor) == torch.cuda.get_device_capability() >= (8, 0)
    assert properties.multi_processor_count > 1 and properties.name == torch.cuda.get_device_name(0)
    assert (
        torch.cuda.is_bf16_supported() and torch.cuda.mem_get_info()[0] and int(torch.version.cuda[:2]) >= 13
    )


def test_the_profiler(capfd):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        assert scaled(torch.ones(8, device="cuda"), 2.0).sum() == 16
    assert "Failed" not in capfd.readouterr().err


def test_a_graph_runs_at_each_replay_and_not_before():
    x, total, graph = torch.ones(8, device="cuda"), torch.zeros(8, device="cuda"), torch.cuda.CUDAGraph()
    scaled(x, 2.0)
    with torch.cuda.graph(graph):
        out = scaled(x + 1, 2.0) - 1
        total += out
    assert total.sum() == 0
    for value in (2, 3):
        x.fill_(value)
        graph.replay()
    assert (out.tolist(), total.tolist()) == ([7] * 8, [12] * 8)


def test_a_custom_operator_runs_the_code_for_its_device():
    @torch.library.custom_op("user::double", mutates_args=(), device_types="cuda")
    def double(x: torch.Tensor) -> torch.Tensor:
        return scaled(x, 2.0)

    double.register_kernel("cpu")(lambda x: -x)
    assert (double(torch.ones(8, device="cuda")).sum(), double(torch.ones(8)).sum()) == (16, -8)


def test_a_search_and_a_signature():
    a, b = (torch.randn(shape, device="cuda").half() for shape in ((40, 24), (24, 32)))
    out, stream = torch.zeros(40, 32, device="cuda").half(), torch.cuda.current_stream()

    def grid(tile):
        return ct.cdiv(40, tile), ct.cdiv(32, tile)

    result = ct.tune.exhaustive_search([24, 16], stream, grid, kernels.product, lambda n: (a, b, out, n))
    assert (result.best.config, result.failures[0][0]) == (16, 24)
    ct.launch(stream, grid(16), kernels.product, (a, b, out, 16))
    assert_close(out, a @ b, atol=1e-2, rtol=1e-2)
    convention = ct.compilation.CallingConvention.cutile_python_v2()
    signature = ct.compilation.KernelSignature.from_kernel_args(kernels.product, (a, b, out, 16), convention)
    assert signature.parameters[1].shape_divisible_by == (1, 16) and signature.symbol.startswith("product")


def test_a_launch_that_cuda_tile_rejects():
    x = torch.ones(8, device="cuda")
    with pytest.raises(ct.TileError, match="power of"):
        ct.launch(torch.cuda.current_stream(), (5,), kernels.scale, (x, x, 2.0, 7))
