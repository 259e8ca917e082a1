"""Short spellings for the arrays of a test launch."""

from workbench.model.launches import ArraySpec, Fill, contiguous_strides


def array(dtype, *shape, strides=None, **fill):
    """An array that still needs its buffer's number."""
    return lambda buffer: ArraySpec(
        dtype, shape, strides or contiguous_strides(shape), buffer, 0, Fill(**fill)
    )


def floats(*shape, **options):
    return array("float32", *shape, **options)


def ints(*shape, **options):
    return array("int32", *shape, **({"range": (-50, 50)} | options if "data" not in options else options))
