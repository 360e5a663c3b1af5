/* Runs an aggregate's scan on the devices. Fragments are dealt round them, and each device takes
 * its share in launches of as many as its tier can hold, so a table of any size streams through.
 *
 * Whatever goes wrong on a device, the step is left to the CPU. That also covers a row that fails:
 * the CPU meets it again, and says why in its usual words. */
#include "engine/exec/run.h"

enum {
    TILE_ROWS = 8 << 10,
    BLOCK_THREADS = 256,
    MAX_LAUNCH_FRAGMENTS = 4096,
    MIN_AUTO_ROWS = 4 << 20, /* fewer are done on the CPU before a launch would be */
};

typedef struct {
    Execution *execution;
    const Step *step;
    const Pipeline *pipeline;
    const Kernel *kernel;
    GArray *fragments; /* of Morsel */
    RowSet *partials;  /* by device */
} Placement;

typedef struct {
    void *buffer;
    size_t size;
} DeviceBuffer;

/* One launch, and all that it holds on its device. */
typedef struct {
    const Placement *placement;
    Device *device;
    GArray *buffers;
    GArray *pins;
    GArray *morsels;
} Launch;

typedef struct {
    const Launch *launch;
    int column, fragment;
} ChunkCopy;

/* `from` may be NULL. */
static void *launch_buffer(Launch *launch, const void *from, size_t size, GError **error)
{
    DeviceBuffer made = {device_alloc(launch->device, MAX(size, 1), error), MAX(size, 1)};
    if (!made.buffer)
        return NULL;
    g_array_append_val(launch->buffers, made);
    return !from || !size || device_upload(launch->device, made.buffer, from, size, error)
               ? made.buffer
               : NULL;
}

static void launch_clear(Launch *launch)
{
    for (guint i = 0; i < launch->buffers->len; i++) {
        const DeviceBuffer *made = &g_array_index(launch->buffers, DeviceBuffer, i);
        device_free(launch->device, made->buffer, made->size);
    }
    for (guint i = 0; i < launch->pins->len; i++)
        pool_unpin(device_pool(launch->device), &g_array_index(launch->pins, PoolPin, i));
    g_array_set_size(launch->buffers, 0);
    g_array_set_size(launch->pins, 0);
    g_array_set_size(launch->morsels, 0);
}

static bool copy_chunk(void *context, void *buffer, GError **error)
{
    const ChunkCopy *copy = context;
    const Placement *placement = copy->launch->placement;
    const Table *table = placement->pipeline->table;
    PoolPin pin;
    if (!chunk_pin(table, copy->column, copy->fragment, placement->execution->job, &pin, error))
        return false;
    bool copied = device_upload(copy->launch->device, buffer, pin.data,
                                chunk_size(table, copy->column, copy->fragment), error);
    chunk_unpin(table, &pin);
    return copied;
}

static bool add_fragment(Launch *launch, const Morsel *morsel, size_t *bytes, GError **error)
{
    const Table *table = launch->placement->pipeline->table;
    ARRAY_EACH (chunk, launch->placement->pipeline->chunks) {
        ChunkCopy copy = {launch, (int)(*chunk - table->columns), morsel->fragment};
        size_t size = chunk_size(table, copy.column, copy.fragment);
        PoolPin pin;
        if (!pool_pin(device_pool(launch->device), NULL,
                      chunk_key(table, copy.column, copy.fragment), size, copy_chunk, &copy, &pin,
                      error))
            return false;
        g_array_append_val(launch->pins, pin);
        *bytes += size;
    }
    g_array_append_vals(launch->morsels, morsel, 1);
    return true;
}

static bool upload_arguments(Launch *launch, DeviceLaunch *parameters, GError **error)
{
    const Kernel *kernel = launch->placement->kernel;
    size_t size = (size_t)kernel->arguments.count * sizeof(uint64_t);
    g_autofree uint64_t *arguments = g_memdup2(kernel->arguments.items, size);
    for (int i = 0; i < kernel->arguments.count; i++) {
        size_t pointed = kernel->argument_sizes.items[i];
        if (pointed && !(arguments[i] = (uintptr_t)launch_buffer(launch, (const void *)arguments[i],
                                                                 pointed, error)))
            return false;
    }
    parameters->arguments = launch_buffer(launch, arguments, size, error);
    return parameters->arguments;
}

static bool upload_tiles(Launch *launch, DeviceLaunch *parameters, GError **error)
{
    g_autofree const void **chunks = g_new(const void *, launch->pins->len);
    for (guint i = 0; i < launch->pins->len; i++)
        chunks[i] = g_array_index(launch->pins, PoolPin, i).data;
    const void **columns = launch_buffer(launch, chunks, launch->pins->len * sizeof *chunks, error);
    if (!columns)
        return false;
    g_autoptr(GArray) tiles = g_array_new(false, false, sizeof(DeviceTile));
    for (guint i = 0; i < launch->morsels->len; i++) {
        const Morsel *morsel = &g_array_index(launch->morsels, Morsel, i);
        for (int64_t begin = morsel->begin; begin < morsel->end; begin += TILE_ROWS) {
            DeviceTile tile = {columns, begin, MIN(begin + TILE_ROWS, morsel->end)};
            g_array_append_val(tiles, tile);
        }
        columns += launch->placement->pipeline->chunks.count;
    }
    parameters->tile_count = tiles->len;
    parameters->tiles = launch_buffer(launch, tiles->data, tiles->len * sizeof(DeviceTile), error);
    return parameters->tiles;
}

static bool download_groups(Launch *launch, const DeviceLaunch *outcome, RowSet *partial,
                            GError **error)
{
    if (outcome->status != KERNEL_OK)
        return error_set(error, ERROR_DEVICE, "a row stopped the kernel");
    int64_t size = outcome->row_count * partial->shape.size;
    PageCursor cursor = {0};
    if (!rowset_refill(partial, &cursor, size, 0, error) ||
        (size && !device_download(launch->device, cursor.row, outcome->rows, (size_t)size, error)))
        return false;
    cursor.row += size;
    rowset_close(partial, &cursor, 0);
    return true;
}

static bool launch_run(Launch *launch, RowSet *partial, GError **error)
{
    const Step *step = launch->placement->step;
    DeviceLaunch parameters = {.group_count = group_domain(step)};
    size_t table_size = (size_t)parameters.group_count * (size_t)step->row_size;
    parameters.copies = (int64_t)MIN(DEVICE_MAX_SHARED_BYTES / table_size, BLOCK_THREADS);
    if (!upload_arguments(launch, &parameters, error) || !upload_tiles(launch, &parameters, error))
        return false;
    Grid grid = {.blocks = (int)MIN(parameters.tile_count, device_block_count(launch->device)),
                 .threads = BLOCK_THREADS,
                 .shared_bytes = table_size * (size_t)parameters.copies};
    parameters.rows = launch_buffer(launch, NULL, table_size * (size_t)grid.blocks, error);
    void *argument =
        parameters.rows ? launch_buffer(launch, &parameters, sizeof parameters, error) : NULL;
    return argument &&
           device_launch(launch->device, launch->placement->kernel->device_kernel, grid, argument,
                         error) &&
           device_download(launch->device, &parameters, argument, sizeof parameters, error) &&
           download_groups(launch, &parameters, partial, error);
}

static bool run_device(void *context, int64_t index, int lane, GError **error)
{
    (void)lane;
    const Placement *placement = context;
    Job *job = placement->execution->job;
    Devices *devices = placement->execution->request.devices;
    g_autoptr(GArray) buffers = g_array_new(false, false, sizeof(DeviceBuffer));
    g_autoptr(GArray) pins = g_array_new(false, false, sizeof(PoolPin));
    g_autoptr(GArray) morsels = g_array_new(false, false, sizeof(Morsel));
    Launch launch = {placement, devices_get(devices, (int)index), buffers, pins, morsels};
    /* Leaves room for the launch's own buffers, and for other queries. */
    size_t bytes = 0, max_bytes = pool_stats(device_pool(launch.device)).capacity_bytes / 4;
    bool sound = true;
    for (guint i = 0; sound && i < placement->fragments->len; i++) {
        const Morsel *morsel = &g_array_index(placement->fragments, Morsel, i);
        if (morsel->fragment % devices_count(devices) != index)
            continue;
        sound = job_continues(job, error) && add_fragment(&launch, morsel, &bytes, error);
        if (sound && (bytes >= max_bytes || morsels->len == MAX_LAUNCH_FRAGMENTS)) {
            sound = launch_run(&launch, &placement->partials[index], error);
            launch_clear(&launch);
            bytes = 0;
        }
    }
    sound = sound && (!morsels->len || launch_run(&launch, &placement->partials[index], error));
    launch_clear(&launch);
    return sound;
}

static bool run_devices(Execution *execution, Step *step, RowSet *partial, GError **error)
{
    const ExecRequest *request = &execution->request;
    Pipeline *pipeline = step->pipelines.items[0];
    KernelSpec spec = {request->dag,     step, pipeline,
                       execution->views, true, pipeline->table->row_count};
    Kernel *kernel =
        kernel_for_device(request->compiler, request->arena, &spec, request->devices, error);
    if (!kernel)
        return false;
    request->counters->compile_micros += kernel->compile_micros;
    int count = devices_count(request->devices);
    g_autoptr(GArray) fragments = morsels_of(execution, pipeline, INT32_MAX);
    Placement placement = {execution, step,      pipeline,
                           kernel,    fragments, ARENA_ARRAY(request->arena, RowSet, count)};
    for (int i = 0; i < count; i++)
        placement.partials[i] = rowset_like(partial);
    bool done = job_parallel(execution->job, count, run_device, &placement, error);
    for (int i = 0; i < count; i++)
        rowset_take(partial, &placement.partials[i]);
    for (guint i = 0; done && i < fragments->len; i++)
        pipeline->source_rows += g_array_index(fragments, Morsel, i).end;
    kernel_release(request->compiler, kernel);
    return done;
}

bool exec_on_devices(Execution *execution, Step *step, RowSet *partial, bool *placed,
                     GError **error)
{
    const ExecRequest *request = &execution->request;
    if (!devices_count(request->devices))
        return true;
    const char *obstacle = "too few rows";
    if (request->config->device != DEVICE_AUTO ||
        source_row_count(execution, step->pipelines.items[0]) >= MIN_AUTO_ROWS)
        obstacle = device_obstacle(request->compiler, step);
    g_autoptr(GError) failure = NULL;
    *placed = !obstacle && run_devices(execution, step, partial, &failure);
    if (*placed) {
        step->real.device =
            device_is_emulated(devices_get(request->devices, 0)) ? "emulated" : "gpu";
        request->counters->steps_on_device++;
        return true;
    }
    rowset_clear(partial);
    step->real.remark = arena_printf(request->arena, "not on the device: %s",
                                     obstacle ? obstacle : failure->message);
    if (!error_is(failure, ERROR_SOURCE_CHANGED))
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}
