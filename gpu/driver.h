/* What device.c asks of each kind of device. It does the accounting and checks the arguments, so a
 * driver only moves bytes and runs kernels. For gpu/ alone. */
#pragma once

#include "gpu/device.h"

typedef struct {
    char name[256];
    uint64_t memory_bytes;
    int block_count;
} DeviceTraits;

/* `device` is what `open` returned. Every function is safe from any thread. */
typedef struct {
    /* Fails, with the reason, unless there is at least one. */
    bool (*count)(const Config *config, int *count, GError **error);
    void *(*open)(const Config *config, int index, DeviceTraits *traits, GError **error);
    void (*close)(void *device);
    void *(*allocate)(void *device, size_t size, GError **error);
    void (*release)(void *device, void *buffer);
    /* These have finished when they return. The first two do not wait for a kernel. */
    bool (*upload)(void *device, void *to, const void *from, size_t size, GError **error);
    bool (*download)(void *device, void *to, const void *from, size_t size, GError **error);
    bool (*copy)(void *device, void *to, const void *from, size_t size, GError **error);
    void *(*load)(const KernelImage *image, GError **error);
    void (*unload)(void *kernel);
    /* The thread that started a kernel gives the result to `finish`, before it starts another. */
    DeviceRun *(*start)(void *device, const void *kernel, Grid grid, void *argument,
                        GError **error);
    bool (*finish)(void *device, DeviceRun *run, GError **error);
} Driver;

extern const Driver CUDA_DRIVER, EMULATED_DRIVER;
