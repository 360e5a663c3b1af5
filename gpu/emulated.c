/* The emulated device, for tests. It is as unkind as a card may be: memory starts as rubbish,
 * blocks run at the same time, and the threads of a block run in an order that changes with each
 * phase. */
#include "gpu/driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MEMORY_BYTES (UINT64_C(4) << 30)
/* The alignment is cudaMalloc's. */
enum { BLOCK_COUNT = 4, HOST_THREADS = 2, ALIGNMENT = 256, RUBBISH = 0xa5 };

static bool count_devices(const Config *config, int *count, GError **error)
{
    (void)error;
    *count = MAX(config->gpu_devices, 1);
    return true;
}

static bool describe(int device, DeviceTraits *traits, GError **error)
{
    (void)device, (void)error;
    *traits = (DeviceTraits){"emulated", MEMORY_BYTES, BLOCK_COUNT};
    return true;
}

static void *allocate(int device, size_t size, GError **error)
{
    (void)device;
    void *buffer;
    if (posix_memalign(&buffer, ALIGNMENT, size) == 0)
        return memset(buffer, RUBBISH, size);
    error_set(error, ERROR_DEVICE, "the system refused %zu bytes for the emulated device", size);
    return NULL;
}

static void release(int device, void *buffer)
{
    (void)device;
    free(buffer);
}

static bool copy(int device, void *to, const void *from, size_t size, GError **error)
{
    (void)device, (void)error;
    memcpy(to, from, size);
    return true;
}

static void *load(const KernelImage *image, GError **error)
{
    (void)error;
    return g_memdup2(image, sizeof *image);
}

typedef struct {
    const KernelImage *kernel;
    Grid grid;
    void *argument;
    atomic_int next_block;
} Launch;

static void run_block(const Launch *launch, int block, void *shared)
{
    Grid grid = launch->grid;
    memset(shared, RUBBISH, grid.shared_bytes);
    for (int phase = 0; phase < launch->kernel->phase_count; phase++) {
        for (int turn = 0; turn < grid.threads; turn++) {
            int thread = (block + phase) % 2 ? grid.threads - 1 - turn : turn;
            GridPlace place = {block, thread, grid.blocks, grid.threads};
            launch->kernel->phase(launch->argument, shared, &place, phase);
        }
    }
}

static void *run_blocks(void *argument)
{
    Launch *launch = argument;
    g_autofree void *shared = g_malloc(MAX(launch->grid.shared_bytes, 1));
    for (int block; (block = launch->next_block++) < launch->grid.blocks;)
        run_block(launch, block, shared);
    return NULL;
}

static bool launch(int device, const void *kernel, Grid grid, void *argument, GError **error)
{
    (void)device, (void)error;
    Launch shared = {kernel, grid, argument, 0};
    pthread_t helpers[HOST_THREADS - 1];
    int started = 0;
    while (started < MIN(HOST_THREADS, grid.blocks) - 1 &&
           pthread_create(&helpers[started], NULL, run_blocks, &shared) == 0)
        started++;
    run_blocks(&shared);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
    return true;
}

const Driver EMULATED_DRIVER = {count_devices, describe, allocate, release, copy,
                                copy,          load,     g_free,   launch};
