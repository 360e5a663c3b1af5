/* Stands in for cuda.c in a build without CUDA. */
#include "gpu/driver.h"

static bool count_devices(const Config *config, int *count, GError **error)
{
    (void)config, (void)count;
    return error_set(error, ERROR_DEVICE, "built without CUDA");
}

const Driver CUDA_DRIVER = {.count = count_devices};
