/* What device.c asks of each kind of device. It does the accounting and checks the arguments, so a
 * driver only moves bytes and runs kernels. For gpu/ alone. */
#pragma once

#include "gpu/device.h"

typedef struct {
    char name[256];
    uint64_t memory_bytes;
    int block_count;
} DeviceTraits;

/* `device` counts from 0. Every function is safe from any thread. */
typedef struct {
    /* Fails, with the reason, unless there is at least one. */
    bool (*count)(const Config *config, int *count, GError **error);
    bool (*describe)(int device, DeviceTraits *traits, GError **error);
    void *(*allocate)(int device, size_t size, GError **error);
    void (*release)(int device, void *buffer);
    /* Both have finished when they return. */
    bool (*upload)(int device, void *to, const void *from, size_t size, GError **error);
    bool (*download)(int device, void *to, const void *from, size_t size, GError **error);
    void *(*load)(const KernelImage *image, GError **error);
    void (*unload)(void *kernel);
    bool (*launch)(int device, const void *kernel, Grid grid, void *argument, GError **error);
} Driver;

extern const Driver CUDA_DRIVER, EMULATED_DRIVER;
