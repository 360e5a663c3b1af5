/* One interface to the devices that run kernels: CUDA cards, and an emulated device that runs the
 * same kernels' phases on host threads, for tests. It knows buffers and kernels, not SQL. Safe from
 * any thread. Open the devices only after daemonising. */
#pragma once

#include "config/config.h"
#include "mem/pool.h"

typedef struct Devices Devices;
typedef struct Device Device;
typedef struct DeviceKernel DeviceKernel;

/* Without a card the set is empty, which is an error only under engine.device=gpu. */
Devices *devices_open(const Config *config, GError **error);
void devices_close(Devices *devices);
int devices_count(const Devices *devices);
Device *devices_get(const Devices *devices, int index);
/* The first card's name, "emulated", or "unavailable: " and why. */
const char *devices_state(const Devices *devices);

bool device_is_emulated(const Device *device);
/* How many blocks keep the device busy. */
int device_block_count(const Device *device);
/* The device's tier, within gpu.memory_limit. */
Pool *device_pool(Device *device);

/* Working memory outside the tier. The host must never dereference a device's pointer. */
void *device_alloc(Device *device, size_t size, GError **error);
void device_free(Device *device, void *buffer, size_t size);
bool device_upload(Device *device, void *to, const void *from, size_t size, GError **error);
bool device_download(Device *device, void *to, const void *from, size_t size, GError **error);
/* Within the device. */
bool device_copy(Device *device, void *to, const void *from, size_t size, GError **error);

typedef struct {
    int32_t block, thread, blocks, threads;
} GridPlace;

/* A kernel is a sequence of phases with a block-wide barrier between them. This is one thread's
 * part of one phase, compiled for the host. */
typedef void EmulatedPhase(void *argument, void *shared, const GridPlace *place, int32_t phase);

/* A card takes `ptx`, whose `entry` has one pointer parameter; the emulated device takes `phase`.
 */
typedef struct {
    const char *ptx, *entry;
    EmulatedPhase *phase;
    int phase_count;
} KernelImage;

/* The kernel may be launched on any device of the set. */
DeviceKernel *devices_load_kernel(Devices *devices, const KernelImage *image, GError **error);
void device_kernel_free(DeviceKernel *kernel);

enum { DEVICE_MAX_SHARED_BYTES = 48 << 10 };

typedef struct {
    int blocks, threads;
    size_t shared_bytes; /* dynamic shared memory, uninitialised */
} Grid;

typedef struct DeviceRun DeviceRun;

/* Starts the kernel on `argument`, a device pointer. The same thread must call device_finish, which
 * waits for it. Meanwhile that thread may copy, but may not start another kernel. */
DeviceRun *device_start(Device *device, const DeviceKernel *kernel, Grid grid, void *argument,
                        GError **error);
bool device_finish(Device *device, DeviceRun *run, GError **error);
