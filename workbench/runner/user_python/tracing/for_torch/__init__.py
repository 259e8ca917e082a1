"""torch under the tracer. A tensor on the GPU is really on the `meta` device, which has no memory."""
