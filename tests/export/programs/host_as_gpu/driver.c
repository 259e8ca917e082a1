/* The driver that takes notes, for arrays in the host's memory: each launch is one of `scale`, on float32. */
#define cuLaunchKernel noted_launch
#define cuMemAllocAsync noted_allocation
#include "../driver.c"
#undef cuLaunchKernel
#undef cuMemAllocAsync
#include <stdlib.h>

__attribute__((constructor)) static void start(void) { quiet = 1; }

int cuMemAllocAsync(void **address, size_t bytes, uintptr_t stream) { return *address = aligned_alloc(256, bytes), 0; }

int cuLaunchKernel(uintptr_t function, unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y,
                   unsigned block_z, unsigned shared, uintptr_t stream, void **parameters, void **extra) {
    float *from = *(float **)parameters[0], *to = *(float **)parameters[3], factor = *(float *)parameters[8];
    for (int at = 0; at < *(int *)parameters[4]; at++) to[at] = from[at] * factor;
    return 0;
}
