/* NVIDIA cards, through the CUDA runtime. The current device belongs to the calling thread, so each
 * function selects it first. Each thread works on a stream of its own, and waits for it: a buffer
 * that one thread has uploaded is then ready for the kernels of all. */
#include "gpu/driver.h"

#include <cuda_runtime_api.h>

/* The runtime's PTX is for sm_75, which later cards compile too. */
enum { OLDEST_CAPABILITY = 75, BLOCKS_PER_MULTIPROCESSOR = 4 };

typedef struct {
    cudaLibrary_t library;
    cudaKernel_t entry;
} CudaKernel;

static bool check(cudaError_t result, const char *action, GError **error)
{
    return result == cudaSuccess || error_set(error, ERROR_DEVICE, "cannot %s: %s (CUDA error %d)",
                                              action, cudaGetErrorString(result), (int)result);
}

/* For clean-up, which has no caller to tell. */
static void report(cudaError_t result, const char *action)
{
    g_autoptr(GError) error = NULL;
    if (!check(result, action, &error))
        g_warning("%s", error->message);
}

static bool select_device(int device, GError **error)
{
    return check(cudaSetDevice(device), "select the GPU", error);
}

static bool count_devices(const Config *config, int *count, GError **error)
{
    (void)config;
    int driver_version;
    if (!check(cudaDriverGetVersion(&driver_version), "find the NVIDIA driver", error))
        return false;
    if (driver_version == 0)
        return error_set(error, ERROR_DEVICE, "no NVIDIA driver is installed");
    /* With no card, this fails. */
    return check(cudaGetDeviceCount(count), "find a GPU", error);
}

static bool describe(int device, DeviceTraits *traits, GError **error)
{
    struct cudaDeviceProp card;
    if (!check(cudaGetDeviceProperties(&card, device), "query the GPU", error))
        return false;
    if (10 * card.major + card.minor < OLDEST_CAPABILITY)
        return error_set(error, ERROR_DEVICE, "%s has compute capability %d.%d, and 7.5 is needed",
                         card.name, card.major, card.minor);
    g_strlcpy(traits->name, card.name, sizeof traits->name);
    traits->memory_bytes = card.totalGlobalMem;
    traits->block_count = card.multiProcessorCount * BLOCKS_PER_MULTIPROCESSOR;
    return true;
}

static void *allocate(int device, size_t size, GError **error)
{
    void *buffer;
    bool done = select_device(device, error) &&
                check(cudaMalloc(&buffer, size), "allocate GPU memory", error);
    return done ? buffer : NULL;
}

static void release(int device, void *buffer)
{
    report(cudaSetDevice(device), "select the GPU");
    report(cudaFree(buffer), "free GPU memory");
}

/* `queued` is the result of putting work on this thread's stream. */
static bool finish(cudaError_t queued, const char *action, GError **error)
{
    return check(queued, action, error) &&
           check(cudaStreamSynchronize(cudaStreamPerThread), action, error);
}

static bool upload(int device, void *to, const void *from, size_t size, GError **error)
{
    return select_device(device, error) &&
           finish(cudaMemcpyAsync(to, from, size, cudaMemcpyHostToDevice, cudaStreamPerThread),
                  "copy to the GPU", error);
}

static bool download(int device, void *to, const void *from, size_t size, GError **error)
{
    return select_device(device, error) &&
           finish(cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToHost, cudaStreamPerThread),
                  "copy from the GPU", error);
}

static void unload(void *loaded)
{
    CudaKernel *kernel = loaded;
    report(cudaLibraryUnload(kernel->library), "unload a kernel");
    g_free(kernel);
}

/* A library belongs to no one device. The driver keeps a copy of the PTX, and compiles it for each
 * device by its first launch there. */
static void *load(const KernelImage *image, GError **error)
{
    cudaLibrary_t library;
    if (!check(cudaLibraryLoadData(&library, image->ptx, NULL, NULL, 0, NULL, NULL, 0),
               "load a kernel", error))
        return NULL;
    CudaKernel *kernel = g_new0(CudaKernel, 1);
    kernel->library = library;
    if (!check(cudaLibraryGetKernel(&kernel->entry, library, image->entry), "find a kernel", error))
        g_clear_pointer(&kernel, unload);
    return kernel;
}

static bool launch(int device, const void *loaded, Grid grid, void *argument, GError **error)
{
    const CudaKernel *kernel = loaded;
    dim3 blocks = {(unsigned)grid.blocks, 1, 1}, threads = {(unsigned)grid.threads, 1, 1};
    return select_device(device, error) &&
           finish(cudaLaunchKernel(kernel->entry, blocks, threads, &argument, grid.shared_bytes,
                                   cudaStreamPerThread),
                  "run a kernel", error);
}

const Driver CUDA_DRIVER = {count_devices, describe, allocate, release, upload,
                            download,      load,     unload,   launch};
