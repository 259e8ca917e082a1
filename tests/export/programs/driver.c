/* Stands for NVIDIA's driver, and prints what it is asked to do. Its GPUs are an sm_90, an sm_120 and an sm_121. */
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum { DESTROYED = 709 };
enum { INVALID_DEVICE = 101, OUT_OF_MEMORY = 2, MAJOR = 75, MINOR = 76, PARAMETERS = 9, FOREIGN = 7000 };

/* A context is its GPU's number plus one. */
static __thread uintptr_t current, below;
static uintptr_t streams, blocks;
int quiet, capturing;
/* There is at most one reset. While `held` is 1 the next wait does not end, and makes it 2. */
static _Atomic int was_reset, is_destroyed, held;

#define NOTE(...) (quiet || printf(__VA_ARGS__) < 0 || fflush(stdout), 0)

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { return *version = 13000, 0; }
int cuGetErrorString(int code, const char **text) { return *text = "no such GPU", 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, ordinal < 3 ? 0 : INVALID_DEVICE; }
int cuDevicePrimaryCtxRetain(uintptr_t *context, int device) { return *context = device + 1, is_destroyed = 0; }
int cuCtxGetId(uintptr_t context, uint64_t *id) { return *id = context + 16 * was_reset, is_destroyed ? DESTROYED : 0; }
int cuCtxGetCurrent(uintptr_t *context) { return *context = current, 0; }
int cuCtxGetDevice(int *device) { return *device = current - 1, current ? 0 : 201; }
int cuCtxPushCurrent_v2(uintptr_t context) { return below = current, current = context, 0; }
int cuCtxPopCurrent_v2(uintptr_t *context) { return *context = current, current = below, 0; }
int cuStreamCreate(uintptr_t *stream, unsigned flags) { return *stream = ++streams << 4, 0; }
int cuStreamDestroy_v2(uintptr_t stream) { return 0; }
int cuStreamIsCapturing(uintptr_t stream, int *status) { return *status = capturing, 0; }
int cuMemFreeAsync(uint64_t address, uintptr_t stream) { return NOTE("free %lu on stream %zu\n", address, stream >> 4); }
int cuModuleGetFunction(uintptr_t *function, uintptr_t module, const char *name) { return *function = module, 0; }

int cuStreamSynchronize(uintptr_t stream) {
    for (held *= 2; held;) usleep(100);
    return NOTE("wait for stream %zu\n", stream >> 4);
}

int cuDeviceGetAttribute(int *value, int which, int device) {
    return *value = which == MAJOR ? (device ? 12 : 9) : which == MINOR ? device == 2 : 132, 0;
}

int cuMemAllocAsync(uint64_t *address, size_t bytes, uintptr_t stream) {
    return bytes >> 32 ? OUT_OF_MEMORY : (*address = 4096 * ++blocks, 0);
}

int cuMemsetD8Async(uint64_t address, char value, size_t bytes, uintptr_t stream) {
    return NOTE("clear %zu bytes at %lu\n", bytes, address);
}

/* Each byte of what is read is its own position. */
int cuMemcpyDtoHAsync_v2(char *to, uint64_t address, size_t bytes, uintptr_t stream) {
    while (bytes--) to[bytes] = bytes;
    return 0;
}

int cuStreamBeginCapture_v2(uintptr_t stream, int mode) { return 0; }
int cuStreamEndCapture(uintptr_t stream, uintptr_t *graph) { return *graph = 1, 0; }
int cuGraphInstantiateWithFlags(uintptr_t *executable, uintptr_t graph, uint64_t flags) { return *executable = 1, 0; }
int cuGraphDestroy(uintptr_t graph) { return 0; }
int cuGraphExecDestroy(uintptr_t executable) { return 0; }

/* A module is the Adler-32 sum of its image, which ends with its program headers. */
int cuModuleLoadData(uintptr_t *module, const unsigned char *image) {
    uint32_t low = 1, high = 0;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    for (size_t at = 0; at < header->e_phoff + header->e_phnum * header->e_phentsize; at++)
        low = (low + image[at]) % 65521, high = (high + low) % 65521;
    return *module = high << 16 | low, was_reset && NOTE("load\n");
}

int cuLaunchKernel(uintptr_t function, unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y,
                   unsigned block_z, unsigned shared, uintptr_t stream, int32_t **parameters, void **extra) {
    NOTE("%08zx on %zu, grid %u %u %u:", function, current - 1, x, y, z);
    for (int at = 0; at < PARAMETERS; at++) NOTE(" %d", *parameters[at]);
    return NOTE(stream >= FOREIGN ? " on stream %zu\n" : "\n", stream);
}

void take_notes(int on) { quiet = !on; }
void capture(int on) { capturing = on; }
void reset(int on) { was_reset = is_destroyed = on; }
void hold(int on) { held = on; }
void await_hold(int on) { while (held != 2) usleep(100); }

static uintptr_t events;
int cuCtxSetCurrent(uintptr_t context) { return current = context, 0; }
int cuCtxSynchronize(void) { return 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { return 0; }
int cuEventCreate(uintptr_t *event, unsigned flags) { return *event = ++events, 0; }
int cuEventDestroy_v2(uintptr_t event) { return 0; }
int cuEventRecord(uintptr_t event, uintptr_t stream) { return NOTE("stream %zu records %zu\n", stream >> 4, event); }
int cuStreamWaitEvent(uintptr_t stream, uintptr_t event, unsigned flags) {
    return NOTE("stream %zu awaits %zu\n", stream >> 4, event);
}
