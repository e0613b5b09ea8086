/* A stand-in for libcuda.so.1 with two devices. It runs no kernel: it checks its arguments and records its calls. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_CONTEXT = 201, ILLEGAL_STATE = 401 };
enum { CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED = 901, THREAD_LOCAL = 1 };
typedef uint64_t word;

/* Tests read and set these. A call that may be pending returns `status`, and so does a launch. */
char calls[1 << 20], symbol[256], image[1 << 20];
word parameters[64], image_bytes;
int status, quiet;

static __thread word context;
static word handles = 0x7000000000;
static struct { word start, size; int device; } blocks[4096];

/* One capture at a time. A graph's nodes have the handles between `first` and its own. */
static word capturing, first_node, last_node;
static int is_spoilt;
static struct { word handle, first, source, context; } graphs[256];

#define NOT_IN_CAPTURE if (capturing) return is_spoilt = 1, CAPTURE_UNSUPPORTED
#define RECORD(format, ...) \
    if (!quiet) snprintf(calls + strlen(calls), sizeof calls - strlen(calls), "%s " format "\n", __func__ + 5, ##__VA_ARGS__)
#define IN_CONTEXT(...) if (!context) return INVALID_CONTEXT; RECORD(__VA_ARGS__)

static int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

int fake_cuInit(unsigned flags) { return flags ? INVALID_VALUE : setting("STANDIN_DEVICES", 2) ? 0 : NO_DEVICE; }
int fake_cuDriverGetVersion(int *version) { *version = setting("STANDIN_VERSION", 13000); return 0; }
int fake_cuDeviceGetCount(int *count) { *count = setting("STANDIN_DEVICES", 2); return 0; }
int fake_cuDeviceGet(int *device, int index) { *device = index; return 0; }
int fake_cuDeviceGetName(char *name, int room, int device) { snprintf(name, room, "Stand-in %d", device); return 0; }
int fake_cuDeviceTotalMem(size_t *size, int device) { *size = 80ul << 30; return 0; }
int fake_cuDeviceCanAccessPeer(int *can, int device, int peer) { *can = device != peer; return 0; }
/* Compute capability 9.0. Any other attribute is its own number. */
int fake_cuDeviceGetAttribute(int *value, int name, int device) { *value = name == 75 ? 9 : name == 76 ? 0 : name; return 0; }
int fake_cuDevicePrimaryCtxRetain(word *made, int device) { *made = 100 + device; return 0; }
int fake_cuCtxSetCurrent(word given) { context = given; return 0; }
int fake_cuCtxSynchronize(void) { NOT_IN_CAPTURE; IN_CONTEXT("%lu", context); return status; }
int fake_cuCtxEnablePeerAccess(word peer, unsigned flags) { IN_CONTEXT("%lu %lu %u", context, peer, flags); return 0; }

static int allocate(word *address, size_t size) {
    NOT_IN_CAPTURE;
    if (size > 1ul << 30) return OUT_OF_MEMORY;
    int slot = 0;
    while (blocks[slot].size) slot++;
    blocks[slot].start = *address = (word)aligned_alloc(256, (size + 255) & -256);
    blocks[slot].size = size;
    blocks[slot].device = context - 100;
    return 0;
}

static int release(word address) {
    NOT_IN_CAPTURE;
    for (int slot = 0; slot < 4096; slot++)
        if (blocks[slot].size && blocks[slot].start == address) return free((void *)address), blocks[slot].size = 0;
    return INVALID_VALUE;
}

int fake_cuMemAlloc(word *address, size_t size) { IN_CONTEXT("%zu", size); return allocate(address, size); }
int fake_cuMemFree(word address) { IN_CONTEXT(""); return release(address); }
int fake_cuMemHostAlloc(word *address, size_t size, unsigned flags) { IN_CONTEXT("%zu %u", size, flags); return allocate(address, size); }
int fake_cuMemFreeHost(word address) { IN_CONTEXT(""); return release(address); }
int fake_cuMemGetInfo(size_t *spare, size_t *total) { IN_CONTEXT(""); *spare = 70ul << 30; *total = 80ul << 30; return 0; }
int fake_cuMemcpyAsync(void *to, void *from, size_t size, word stream) { IN_CONTEXT("%zu %lu", size, stream); memcpy(to, from, size); return 0; }

int fake_cuPointerGetAttribute(int *device, int name, word address) {
    for (int slot = 0; name == 9 && slot < 4096; slot++)
        if (address - blocks[slot].start < blocks[slot].size) return *device = blocks[slot].device, 0;
    return INVALID_VALUE;
}

int fake_cuModuleLoadData(word *module, char *cubin) {
    IN_CONTEXT("%lu", context);
    memcpy(image, cubin, image_bytes);
    *module = ++handles;
    return memcmp(cubin, "\177ELF", 4) ? INVALID_VALUE : 0;
}

int fake_cuModuleGetFunction(word *function, word module, char *name) {
    strncpy(symbol, name, sizeof symbol - 1);
    *function = 0x5000000000 + context;
    return module == handles ? 0 : INVALID_VALUE;
}

int fake_cuFuncSetAttribute(word function, int name, int value) { IN_CONTEXT("%d %d", name, value); return 0; }

int fake_cuLaunchKernel(word function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, word stream, void **given, void **extra) {
    IN_CONTEXT("%u %u %u %u %u %u %u %lu", gx, gy, gz, bx, by, bz, shared, stream);
    if (function != 0x5000000000 + context || extra) return INVALID_VALUE;
    memcpy(parameters, given[0], sizeof parameters);
    if (capturing && stream == capturing) last_node = ++handles;
    return status;
}

int fake_cuStreamBeginCapture(word stream, int mode) {
    IN_CONTEXT("%lu %d", stream, mode);
    if (stream <= 1 || mode != THREAD_LOCAL) return CAPTURE_UNSUPPORTED;
    if (capturing) return ILLEGAL_STATE;
    capturing = stream, first_node = handles + 1, last_node = is_spoilt = 0;
    return 0;
}

int fake_cuStreamGetCaptureInfo(word stream, int *state, word *id, word *graph, word **nodes, void **edges, size_t *count) {
    static word edge;
    *state = stream != capturing ? 0 : is_spoilt ? 2 : 1;
    *nodes = &last_node, *edges = &edge, *count = *state == 1 && last_node;
    return 0;
}

static int find(word handle) {
    for (int slot = 0; slot < 256; slot++)
        if (graphs[slot].handle == handle) return slot;
    return -1;
}

static word add_graph(word first, word source) {
    int slot = find(0);
    graphs[slot].first = first, graphs[slot].source = source, graphs[slot].context = context;
    return graphs[slot].handle = ++handles;
}

/* The slot of an executable graph, or of a plain one. */
#define GRAPH(slot, handle, is_executable) \
    int slot = handle ? find(handle) : -1; if (slot < 0 || !graphs[slot].source == is_executable) return INVALID_VALUE

int fake_cuStreamEndCapture(word stream, word *graph) {
    IN_CONTEXT("%lu", stream);
    if (stream != capturing) return ILLEGAL_STATE;
    capturing = 0;
    *graph = is_spoilt ? 0 : add_graph(first_node, 0);
    return is_spoilt ? CAPTURE_INVALIDATED : 0;
}

int fake_cuGraphInstantiateWithFlags(word *executable, word graph, word flags) {
    IN_CONTEXT("%lu", flags);
    GRAPH(slot, graph, 0);
    *executable = add_graph(graphs[slot].first, graph);
    return 0;
}

/* CUDA_KERNEL_NODE_PARAMS_v2 */
struct node { word function; unsigned gx, gy, gz, bx, by, bz, shared; void **given, **extra; word kernel, context; };

int fake_cuGraphExecKernelNodeSetParams(word executable, word node, struct node *set) {
    IN_CONTEXT("%u %u %u %u %u %u %u", set->gx, set->gy, set->gz, set->bx, set->by, set->bz, set->shared);
    GRAPH(slot, executable, 1);
    GRAPH(source, graphs[slot].source, 0);
    if (node < graphs[source].first || node >= graphs[source].handle) return INVALID_VALUE;
    if (set->function != 0x5000000000 + graphs[slot].context || set->extra) return INVALID_VALUE;
    memcpy(parameters, set->given[0], sizeof parameters);
    return 0;
}

int fake_cuGraphLaunch(word executable, word stream) {
    IN_CONTEXT("%lu", stream);
    GRAPH(slot, executable, 1);
    return graphs[slot].context == context ? status : INVALID_VALUE;
}

int fake_cuGraphDestroy(word graph) { NOT_IN_CAPTURE; RECORD(""); GRAPH(slot, graph, 0); return graphs[slot].handle = 0; }
int fake_cuGraphExecDestroy(word graph) { NOT_IN_CAPTURE; RECORD(""); GRAPH(slot, graph, 1); return graphs[slot].handle = 0; }

int fake_cuStreamCreateWithPriority(word *stream, unsigned flags, int priority) { IN_CONTEXT("%u %d", flags, priority); *stream = ++handles; return 0; }
int fake_cuStreamQuery(word stream) { IN_CONTEXT("%lu", stream); return status; }
int fake_cuStreamSynchronize(word stream) { NOT_IN_CAPTURE; IN_CONTEXT("%lu", stream); return 0; }
int fake_cuStreamWaitEvent(word stream, word event, unsigned flags) { IN_CONTEXT("%lu %lu %u", stream, event, flags); return 0; }
int fake_cuEventCreate(word *event, unsigned flags) { IN_CONTEXT("%u", flags); *event = ++handles; return 0; }
int fake_cuEventRecord(word event, word stream) { IN_CONTEXT("%lu %lu", event, stream); return 0; }
int fake_cuEventQuery(word event) { IN_CONTEXT("%lu", event); return status; }
int fake_cuEventSynchronize(word event) { IN_CONTEXT("%lu", event); return 0; }
int fake_cuEventElapsedTime(float *time, word start, word end) { IN_CONTEXT("%lu %lu", start, end); *time = 1.5; return 0; }
int fake_cuEventDestroy(word event) { IN_CONTEXT("%lu", event); return 0; }

int cuGetProcAddress_v2(const char *name, void **function, int version, word flags, int *found) {
    char full[256];
    snprintf(full, sizeof full, "fake_%s", name);
    *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), full);
    return 0;
}
