"""The GPU, kernels, launches and tuning searches."""

from functools import partial

from workbench.base.errors import Unsupported
from workbench.translate.operators import containers, kinds
from workbench.translate.operators.branches import branch
from workbench.translate.operators.builder import Builder, Diverged
from workbench.translate.operators.conversions import loaded
from workbench.translate.operators.kinds import INT, Type
from workbench.translate.operators.library.registry import HANDLERS, handles
from workbench.translate.operators.outside import by_architecture, hint_code
from workbench.translate.operators.tree import (
    Block,
    Code,
    Effect,
    Expression,
    Var,
    code,
    listed,
    literal,
    variables,
)
from workbench.translate.operators.values import (
    NOTHING,
    Ambient,
    Dyn,
    Either,
    Items,
    Known,
    Library,
    Partial,
    Struct,
    Unusable,
    Value,
    is_tensor,
)

DEVICE, STREAM = Ambient("device"), Ambient("stream")
# Blocks that change nothing about what is launched.
IDLE_CONTEXT = Library("contextlib.nullcontext")

_HINTS = ("occupancy", "num_ctas", "num_worker_warps", "opt_level")
_TABLE = Type("function")
_ANSWERS: dict[str, Value] = {
    **dict.fromkeys(("torch.cuda.current_stream", "cupy.cuda.get_current_stream"), STREAM),
    **dict.fromkeys(("torch.cuda.current_device", "cupy.cuda.Device", "cupy.cuda.runtime.getDevice"), DEVICE),
    **dict.fromkeys(
        ("torch.cuda.get_device_properties", "cupy.cuda.runtime.getDeviceProperties"), Ambient("properties")
    ),
    **dict.fromkeys(("torch.cuda.is_available", "torch.is_grad_enabled"), Known(True)),
    **dict.fromkeys(("torch.distributed.is_initialized", "torch.compiler.is_compiling"), Known(False)),
    **dict.fromkeys(("torch.distributed.is_available",), Known(True)),
    **dict.fromkeys(
        ("torch.no_grad", "torch.inference_mode", "torch.cuda.device", "torch.cuda.nvtx.range"), IDLE_CONTEXT
    ),
    **dict.fromkeys(("cuda.tile.compiler_timeout", "contextlib.nullcontext"), IDLE_CONTEXT),
    **dict.fromkeys(("torch.profiler.record_function", "cupyx.profiler.time_range"), IDLE_CONTEXT),
    **dict.fromkeys(("torch.cuda.nvtx.range_push", "torch.cuda.nvtx.range_pop"), NOTHING),
    # Nothing of the Rust's can see that the work has ended without waiting for it.
    **dict.fromkeys(
        ("torch.cuda.synchronize", "cupy.cuda.runtime.deviceSynchronize", "gpu.synchronize"), NOTHING
    ),
    **dict.fromkeys(
        ("context.mark_dirty", "context.mark_non_differentiable", "context.set_materialize_grads"), NOTHING
    ),
}
HANDLERS.update(
    {name: lambda b, *args, _answer=answer, **keywords: _answer for name, answer in _ANSWERS.items()}
)


@handles("torch.is_autocast_enabled")
def has_autocast(b: Builder, device_type: Value = NOTHING) -> Value:
    b.assumptions.append("takes autocast to be off")
    return Known(False, assumption=b.assumptions[-1])


@handles("torch.cuda.get_device_capability")
def capability(b: Builder, device: Value = NOTHING) -> Value:
    return loaded(Dyn(Type("tuple", (INT, INT)), code("{}.capability()", b.gpu)))


@handles("torch.device")
def named_device(b: Builder, name: Value) -> Value:
    return DEVICE if name in (Known("cuda"), DEVICE) else b.refuse("a device other than the current GPU")


@handles("torch.cuda.Stream", "cupy.cuda.Stream")
def other_stream(b: Builder, **options: Value) -> Value:
    return Unusable(b.error("work on a second stream"))


def ambient_attribute(b: Builder, value: Ambient, name: str) -> Value:
    if name in ("multi_processor_count", "multiProcessorCount", "MultiProcessorCount"):
        return Dyn(INT, code("{}.sm_count()", b.gpu), natural=True)
    if name in ("warp_size", "warpSize", "WarpSize"):
        return Known(32)
    if name in ("major", "minor"):
        return containers.item_at(b, capability(b), Known(int(name == "minor")))
    same = {
        "cuda_stream": STREAM,
        "ptr": STREAM,
        "index": DEVICE,
        "id": DEVICE,
        "attributes": Ambient("properties"),
    }
    known: dict[str, Value] = {**same, "type": Known("cuda"), "synchronize": Library("gpu.synchronize")}
    return known.get(name) or b.refuse(f"`{name}` of the GPU")


@handles("context.save_for_backward")
def save(b: Builder, context: Value, *tensors: Value) -> Value:
    containers.store(b, context, Known("saved_tensors"), Items(tensors))
    return NOTHING


def _kernel(b: Builder, value: Value) -> Dyn:
    value = b.given(value)
    if not (isinstance(value, Dyn) and value.type.kind == "kernel"):
        b.refuse("this value as a kernel", value)
    return value


@handles("kernel.replace_hints")
def with_hints(b: Builder, kernel: Value, /, **hints: Value) -> Value:
    kernel = _kernel(b, kernel)
    for name, value in hints.items():
        if name not in _HINTS:
            b.refuse(f"the hint `{name}`")
        b.decide(value, INT)
        if (value := containers.or_else(b, value, NOTHING)) != NOTHING:
            kernel = Dyn(kernel.type, code(f"{{}}.{name}({{}})", kernel.code, hint_code(b, value)))
    return kernel


@handles("cuda.tile.kernel")
def decorated(b: Builder, function: Value | None = None, /, **hints: Value) -> Value:
    return (
        Partial(Library("cuda.tile.kernel"), (), hints)
        if function is None
        else with_hints(b, function, **hints)
    )


@handles("cuda.tile.ByTarget")
def by_target(b: Builder, **choices: Value) -> Value:
    return by_architecture(b, choices)


def _argument(b: Builder, value: Value) -> Expression:
    value = b.contents(b.given(value, kinds.TENSOR))
    type = b.type_of(value) or kinds.NONE
    if value == NOTHING:
        b.fail("a kernel cannot be given None")
    if isinstance(value, Dyn) and type.kind == "tensor":
        return value.code if value.is_ref else code("&{}", value.code)
    if type.is_number:
        return code("&{}", b.scalar(value, type))
    if type.kind != "list" or type.inner.kind != "tensor":
        b.refuse("a kernel's argument that is no array, list of arrays or number", value)
    return code("&{}", b.lent_as(value, type) if isinstance(value, Dyn) else b.owned_as(value, type))


@handles("cuda.tile.launch")
def launch(b: Builder, stream: Value, grid: Value, kernel: Value, args: Value, /) -> Value:
    b.decide(stream, kinds.NONE)
    if stream != STREAM:
        b.refuse("a launch on a stream other than the current one", stream)
    if isinstance(args, Either):
        arms = (partial(launch, b, stream, grid, kernel, each) for each in (args.yes, args.no))
        return branch(b, args.condition, *arms)
    counts, kernel = b.integers(grid), _kernel(b, kernel)
    given = listed("&[", [_argument(b, each) for each in containers.items_of(b, args, "a launch with")], "]")
    is_safe = all(b.kernels[name].is_safe for name in kernel.type.names)
    template = "{}.launch({}, {}, {})?" if is_safe else "unsafe { {}.launch_unsafe({}, {}, {})? }"
    b.do(
        code(
            template, b.gpu, counts, kernel.code, given, effect=Effect.WRITES, tag="" if is_safe else "unsafe"
        )
    )
    return NOTHING


@handles("cuda.tile.tune.exhaustive_search")
def search(
    b: Builder,
    search_space: Value,
    stream: Value,
    grid_fn: Value,
    kernel: Value,
    args_fn: Value,
    *_: Value,
    **__: Value,
) -> Value:
    if search_space == Items((), getattr(b.contents(search_space), "flavour", "")):
        b.fail("the search space is empty")
    space = containers.as_run_time(b, search_space)
    names = (b.type_of(kernel) or kinds.NONE).names
    rows = {each: None for call in b.calls for each in call.searches if each.kernel in names}
    table: Expression = literal("&[]")
    shape = _first_shape(b, args_fn, space) if rows else None
    if shape:
        spelled = (
            f"Tuned {{ capability: {divmod(int(row.arch[3:]), 10)}, shape: &{list(row.shape)}, "
            f"choice: {row.choice}, count: {row.count} }}"
            for row in rows
        )
        name = f"tuned_{names[0].rpartition(':')[2].strip('_')}"
        table = b.constant((names, "table"), name, _TABLE, literal(f"&[{', '.join(spelled)}]"))
    lent = b.lent_as(space, space.type) if space.type.kind == "list" else code("&{}", space.code)
    chosen = code("{}.tuned({}, {}, {})?", b.gpu, table, shape or literal("[]"), lent, effect=Effect.WRITES)
    config = loaded(b.let(space.type.inner, chosen))
    return Struct({"best": Struct({"config": config, "mean_us": Known(1.0)})})


def _first_shape(b: Builder, args_fn: Value, space: Dyn) -> Code | None:
    """Of the first array that the search would pass, if that exists outside it."""
    trial, heap = Block(), b.snapshot()
    try:
        with b.inside(trial):
            args = b.call(args_fn, [containers.item_at(b, space, Known(0))], {})
            first = next(
                (b.tensor(each) for each in containers.items_of(b, args, "") if is_tensor(each)), None
            )
    except (Unsupported, Diverged):
        first = None
    b.heap = heap
    made: set[Var] = {var for statement in trial.statements for var in statement.defines}
    return code("{}.shape()", first.code) if first and made.isdisjoint(variables(first.code)) else None
