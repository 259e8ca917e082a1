/* Calls the exported `scale`. With a GPU, it prints what the kernel wrote. */
#include <dlfcn.h>
#include <stdio.h>

#include "my_kernels.h"

static void scale(const tileport_launch *launch, const tileport_array *x, const tileport_array *out, int tile) {
    int code = my_kernels_launch_ops_scale(launch, x, out, 2.5f, tile);
    printf("%d %s\n", code, my_kernels_last_error());
}

int main(int count, char **arguments) {
    int64_t shape = 100, stride = 1, huge = 1LL << 40;
    tileport_array x = {NULL, "f32", 1, &shape, &stride}, out = x, odd = x;
    tileport_launch launch = {{2, 1, 1}, 0, NULL, 0, 0, 0, 1};

    scale(NULL, &x, &out, 64);
    scale(&launch, NULL, &out, 64);
    scale(&launch, &x, &out, 63);
    odd.dtype = "i8";
    scale(&launch, &odd, &out, 64);
    odd = x, odd.shape = &huge;
    scale(&launch, &odd, &out, 64);
    odd = x, odd.data = (void *)2;
    scale(&launch, &odd, &out, 64);
    scale(&launch, &x, &out, 64);
    if (count < 2) return 0;

    void *cuda = dlopen(arguments[1], RTLD_NOW), *context;
    ((int (*)(void **, int))dlsym(cuda, "cuDevicePrimaryCtxRetain"))(&context, 0);
    ((int (*)(void *))dlsym(cuda, "cuCtxSetCurrent"))(context);
    int (*allocate)(void **, size_t) = (int (*)(void **, size_t))dlsym(cuda, "cuMemAlloc_v2");
    int (*copy)(void *, const void *, size_t) = (int (*)(void *, const void *, size_t))dlsym(cuda, "cuMemcpy");
    float values[100];
    for (int i = 0; i < 100; i++) values[i] = i;
    allocate(&x.data, sizeof values);
    allocate(&out.data, sizeof values);
    copy(x.data, values, sizeof values);
    launch.warm_up = 0;
    scale(&launch, &x, &out, 64);
    copy(values, out.data, sizeof values);
    printf("%g %g\n", values[1], values[99]);
    return 0;
}
