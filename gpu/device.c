/* The devices, whatever their driver. A device's tier and its working memory share one limit, and
 * the tier makes way. */
#include "gpu/driver.h"

enum { MAX_BLOCK_THREADS = 1024 };

struct Device {
    const Driver *driver;
    void *handle;
    DeviceTraits traits;
    uint64_t limit;
    _Atomic uint64_t used;
    Pool *pool;
};

struct Devices {
    const Driver *driver;
    char *state;
    int count;
    Device *members;
};

struct DeviceKernel {
    const Driver *driver;
    void *loaded;
};

static void *allocate_within_limit(Device *device, size_t size, GError **error)
{
    uint64_t used = device->used;
    do {
        if (size > device->limit - used) {
            error_set(error, ERROR_DEVICE,
                      "the device has no room for %zu bytes\nhint: raise gpu.memory_limit", size);
            return NULL;
        }
    } while (!atomic_compare_exchange_weak(&device->used, &used, used + size));
    void *buffer = device->driver->allocate(device->handle, MAX(size, 1), error);
    if (!buffer)
        device->used -= size;
    return buffer;
}

void *device_alloc(Device *device, size_t size, GError **error)
{
    for (;;) {
        g_autoptr(GError) refusal = NULL;
        void *buffer = allocate_within_limit(device, size, &refusal);
        if (buffer)
            return buffer;
        if (size > device->limit || pool_shrink(device->pool, 1) == 0) {
            g_propagate_error(error, g_steal_pointer(&refusal));
            return NULL;
        }
    }
}

void device_free(Device *device, void *buffer, size_t size)
{
    if (!buffer)
        return;
    device->driver->release(device->handle, buffer);
    device->used -= size;
}

static void *allocate_slab(void *device, size_t size)
{
    return allocate_within_limit(device, size, NULL);
}

static void release_slab(void *device, void *slab, size_t size)
{
    device_free(device, slab, size);
}

static bool open_device(Devices *devices, const Config *config, int index, GError **error)
{
    Device *device = &devices->members[devices->count];
    device->handle = devices->driver->open(config, index, &device->traits, error);
    if (!device->handle)
        return false;
    device->driver = devices->driver;
    uint64_t share = device->traits.memory_bytes / 100 * (uint64_t)config->gpu_memory_percent;
    device->limit = config->gpu_memory_bytes ? config->gpu_memory_bytes : share;
    device->pool = pool_new((PoolBacking){allocate_slab, release_slab, device}, device->limit);
    devices->count++;
    return true;
}

/* Passes over those that cannot be used, and gives the first one's reason. */
static void open_usable(Devices *devices, const Config *config, GError **reason)
{
    int found;
    if (config->device == DEVICE_CPU) {
        error_set(reason, ERROR_DEVICE, "engine.device is cpu");
    } else if (devices->driver->count(config, &found, reason)) {
        int wanted = config->gpu_devices ? config->gpu_devices : found;
        devices->members = g_new0(Device, found);
        for (int index = 0; index < found && devices->count < wanted; index++)
            open_device(devices, config, index, *reason ? NULL : reason);
    }
}

Devices *devices_open(const Config *config, GError **error)
{
    Devices *devices = g_new0(Devices, 1);
    devices->driver = config->device == DEVICE_EMULATED ? &EMULATED_DRIVER : &CUDA_DRIVER;
    g_autoptr(GError) reason = NULL;
    open_usable(devices, config, &reason);
    const char *why = reason ? reason->message : "there is no GPU";
    if (devices->count) {
        devices->state = g_strdup(devices->members[0].traits.name);
    } else if (config->device == DEVICE_GPU) {
        error_set(error, ERROR_DEVICE,
                  "engine.device is gpu, but none can be used: %s\nhint: engine.device=auto falls "
                  "back on the CPU",
                  why);
        g_clear_pointer(&devices, devices_close);
    } else {
        devices->state = g_strconcat("unavailable: ", why, NULL);
    }
    return devices;
}

void devices_close(Devices *devices)
{
    if (!devices)
        return;
    for (int i = 0; i < devices->count; i++) {
        pool_free(devices->members[i].pool);
        devices->driver->close(devices->members[i].handle);
    }
    g_free(devices->members);
    g_free(devices->state);
    g_free(devices);
}

int devices_count(const Devices *devices)
{
    return devices->count;
}

Device *devices_get(const Devices *devices, int index)
{
    return &devices->members[index];
}

const char *devices_state(const Devices *devices)
{
    return devices->state;
}

bool device_is_emulated(const Device *device)
{
    return device->driver == &EMULATED_DRIVER;
}

int device_block_count(const Device *device)
{
    return device->traits.block_count;
}

Pool *device_pool(Device *device)
{
    return device->pool;
}

bool device_upload(Device *device, void *to, const void *from, size_t size, GError **error)
{
    return size == 0 || device->driver->upload(device->handle, to, from, size, error);
}

bool device_download(Device *device, void *to, const void *from, size_t size, GError **error)
{
    return size == 0 || device->driver->download(device->handle, to, from, size, error);
}

bool device_copy(Device *device, void *to, const void *from, size_t size, GError **error)
{
    return size == 0 || device->driver->copy(device->handle, to, from, size, error);
}

DeviceKernel *devices_load_kernel(Devices *devices, const KernelImage *image, GError **error)
{
    DeviceKernel kernel = {devices->driver, devices->driver->load(image, error)};
    return kernel.loaded ? g_memdup2(&kernel, sizeof kernel) : NULL;
}

void device_kernel_free(DeviceKernel *kernel)
{
    if (!kernel)
        return;
    kernel->driver->unload(kernel->loaded);
    g_free(kernel);
}

DeviceRun *device_start(Device *device, const DeviceKernel *kernel, Grid grid, void *argument,
                        GError **error)
{
    /* Checked here, so that the emulated device refuses what a card would. */
    if (grid.blocks < 1 || grid.threads < 1 || grid.threads > MAX_BLOCK_THREADS ||
        grid.shared_bytes > DEVICE_MAX_SHARED_BYTES) {
        error_set(error, ERROR_DEVICE, "cannot run %d blocks of %d threads with %zu shared bytes",
                  grid.blocks, grid.threads, grid.shared_bytes);
        return NULL;
    }
    return device->driver->start(device->handle, kernel->loaded, grid, argument, error);
}

bool device_finish(Device *device, DeviceRun *run, GError **error)
{
    return device->driver->finish(device->handle, run, error);
}
