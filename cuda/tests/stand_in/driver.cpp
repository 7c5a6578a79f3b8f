// A stand-in for NVIDIA's driver and NVRTC, with two GPUs, that runs the real kernels on the CPU.
// Fresh memory is NaN, and each buffer ends at a page that cannot be touched.
//
//   STAND_IN_MEMORY=BYTES    the free memory
//   STAND_IN_FAULT=KERNEL:N  that kernel's Nth launch fails, as the next wait reports
//   STAND_IN_SKIP=KERNEL     that kernel silently does nothing
//   STAND_IN_DRIVER=MAJOR    the driver's version of CUDA
//   STAND_IN_NVRTC=MAJOR     NVRTC's, unless its file's name ends in one
//   STAND_IN_CAPABILITY=90   the GPUs' compute capability
//   STAND_IN_TRACE=1         reports each compilation, each module loaded and each trim of the pool

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <string>

#include "threads.h"

#include "kernels.cu"

enum Status {
    OK,
    INVALID = 1,
    NO_MEMORY = 2,
    BAD_IMAGE = 200,
    NO_CONTEXT = 201,
    FAULT = 700,
    TOO_LARGE = 720
};

static std::string setting(const char* name, const char* otherwise = "") {
    return getenv(name) ? getenv(name) : otherwise;
}

static const int DRIVER = std::stoi(setting("STAND_IN_DRIVER", "12"));
static const int CAPABILITY = std::stoi(setting("STAND_IN_CAPABILITY", "90"));

static void trace(const std::string& event) {
    if (getenv("STAND_IN_TRACE")) fprintf(stderr, "%s\n", event.c_str());
}

static int nvrtc_version() {
    Dl_info library;
    dladdr(&DRIVER, &library);
    int named = atoi(strrchr(library.dli_fname, '.') + 1);
    return named > 1 ? named : std::stoi(setting("STAND_IN_NVRTC", "12"));
}

struct Kernel {
    std::string name;
    void (*body)(void*);
    int launches;
};

template <class Parameter>
static void call(void (*kernel)(Parameter), void* argument) {
    kernel(*(Parameter*)argument);
}

#define KERNEL(name) {#name, [](void* argument) { call(name, argument); }}
static Kernel kernels[] = {KERNEL(project),     KERNEL(sum_values), KERNEL(sum_lines),
                           KERNEL(gradients),   KERNEL(falls),      KERNEL(product),
                           KERNEL(factorise),   KERNEL(substitute), KERNEL(sum_slopes),
                           KERNEL(form_slopes), KERNEL(ascend)};

static std::mutex device;
static std::map<char*, size_t> buffers;
static size_t free_bytes = std::stoull(setting("STAND_IN_MEMORY", "1000000000"));
static const size_t PAGE = getpagesize();
static bool has_failed;
static thread_local void* context;

// Any handle will do.
static Status give(void** handle) { return *handle = &device, OK; }

static Status copy(void* to, const void* from, char* buffer, size_t bytes) {
    std::lock_guard lock(device);
    if (!context) return NO_CONTEXT;
    if (!buffers.count(buffer) || buffers[buffer] != bytes) return INVALID;
    return memcpy(to, from, bytes), OK;
}

static Status launch(Kernel* kernel, u32 blocks, u32 threads, u32 together, void** arguments) {
    std::lock_guard lock(device);
    if (blocks == 0 || threads != fibers::BLOCK) return INVALID;
    if (together > fibers::RESIDENT_BLOCKS) return TOO_LARGE;
    has_failed |=
        setting("STAND_IN_FAULT") == kernel->name + ":" + std::to_string(++kernel->launches);
    if (has_failed)
        for (auto [start, bytes] : buffers) memset(start, 0x40, bytes);
    else if (setting("STAND_IN_SKIP") != kernel->name)
        fibers::launch(kernel->body, arguments[0], blocks, together);
    return OK;
}

#pragma GCC visibility push(default)
extern "C" {

Status cuInit() { return OK; }
Status cuDriverGetVersion(int* version) { return *version = 1000 * DRIVER + 40, OK; }
// The real NVRTC asks the driver for private tables, and does without them.
Status cuGetExportTable(const void** table) { return *table = nullptr, INVALID; }
Status cuDeviceGetCount(int* count) { return *count = 2, OK; }
Status cuDeviceGet(int* device, int ordinal) { return *device = ordinal, OK; }
Status cuDeviceGetName(char* name, int, int device) {
    return sprintf(name, "Stand-in %d", device), OK;
}
Status cuDevicePrimaryCtxRetain(void** handle) { return give(handle); }
Status cuDevicePrimaryCtxRelease_v2() { return OK; }
Status cuCtxGetCurrent(void** handle) { return *handle = context, OK; }
Status cuCtxSetCurrent(void* handle) { return context = handle, OK; }
Status cuCtxSynchronize() { return OK; }
Status cuModuleUnload() { return OK; }
Status cuDeviceGetDefaultMemPool(void** handle) { return give(handle); }
Status cuMemPoolSetAttribute() { return OK; }
Status cuMemPoolTrimTo() { return trace("trim"), OK; }
Status cuMemGetInfo_v2(size_t* free, size_t* total) { return *free = *total = free_bytes, OK; }
Status cuStreamCreate(void** handle) { return context ? give(handle) : NO_CONTEXT; }
Status cuStreamDestroy_v2() { return OK; }
Status cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) { return *blocks = 1, OK; }

// The image is the real NVRTC's, or else the version of the stand-in's.
Status cuModuleLoadData(void** handle, const char* image) {
    if (!strncmp(image, "\177ELF", 4)) return give(handle);
    trace("load " + std::to_string(*image));
    return *image > DRIVER ? BAD_IMAGE : give(handle);
}

Status cuGetErrorString(Status status, const char** text) {
    return *text = status == FAULT ? "an illegal memory access" : "a bad call", OK;
}

Status cuDeviceGetAttribute(int* value, int attribute) {
    enum { PROCESSORS = 16, MAJOR = 75, MINOR = 76, HAS_POOLS = 115 };
    std::map<int, int> values{{PROCESSORS, fibers::RESIDENT_BLOCKS},
                              {MAJOR, CAPABILITY / 10},
                              {MINOR, CAPABILITY % 10},
                              {HAS_POOLS, 1}};
    return values.count(attribute) ? *value = values[attribute], OK : INVALID;
}

Status cuModuleGetFunction(Kernel** function, void*, const char* name) {
    for (Kernel& kernel : kernels)
        if (kernel.name == name) return *function = &kernel, OK;
    return INVALID;
}

Status cuStreamSynchronize() {
    std::lock_guard lock(device);
    return has_failed ? FAULT : OK;
}

Status cuMemAllocAsync(char** buffer, size_t bytes) {
    std::lock_guard lock(device);
    if (bytes == 0) return INVALID;
    if (bytes > free_bytes) return NO_MEMORY;
    size_t usable = div_ceil(bytes, PAGE) * PAGE;
    char* pages = (char*)mmap(0, usable + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, usable, PROT_READ | PROT_WRITE);
    memset(pages, 0xFF, usable);
    free_bytes -= buffers[*buffer = pages + usable - bytes] = bytes;
    return OK;
}

Status cuMemFreeAsync(char* buffer) {
    std::lock_guard lock(device);
    if (!context) return NO_CONTEXT;
    size_t bytes = buffers.at(buffer), usable = div_ceil(bytes, PAGE) * PAGE;
    munmap(buffer + bytes - usable, usable + PAGE);
    return buffers.erase(buffer), free_bytes += bytes, OK;
}

Status cuMemcpyHtoDAsync_v2(char* to, char* from, size_t bytes) {
    return copy(to, from, to, bytes);
}
Status cuMemcpyDtoHAsync_v2(char* to, char* from, size_t bytes) {
    return copy(to, from, from, bytes);
}

Status cuLaunchKernel(Kernel* kernel, u32 blocks, u32, u32, u32 threads, u32, u32, u32, void*,
                      void** arguments) {
    return launch(kernel, blocks, threads, 1, arguments);
}

Status cuLaunchCooperativeKernel(Kernel* kernel, u32 blocks, u32, u32, u32 threads, u32, u32, u32,
                                 void*, void** arguments) {
    return launch(kernel, blocks, threads, blocks, arguments);
}

// The kernels are compiled already, so every output is the version. No real one has this minor
// version, so the two never share an entry of the cache.
Status nvrtcVersion(int* major, int* minor) { return *major = nvrtc_version(), *minor = 999, OK; }
Status nvrtcCreateProgram(void** handle) { return give(handle); }
Status nvrtcDestroyProgram() { return OK; }

Status nvrtcCompileProgram() {
    trace("compile " + std::to_string(nvrtc_version()));
    return nvrtc_version() >= 13 && CAPABILITY < 75 ? INVALID : OK;
}

#define OUTPUT(name)                                                           \
    Status nvrtcGet##name##Size(void*, size_t* size) { return *size = 4, OK; } \
    Status nvrtcGet##name(void*, int* bytes) { return *bytes = nvrtc_version(), OK; }
OUTPUT(CUBIN)
OUTPUT(PTX)
OUTPUT(ProgramLog)
}
