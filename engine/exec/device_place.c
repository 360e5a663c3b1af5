/* Decides whether a step runs on the devices: by what they support, by its size, and by where its
 * input is. Copying a row to a card costs more than a simple step on the CPU does, so rows go there
 * only if they will stay for later queries, or if the step does much with each. */
#include "engine/exec/device_run.h"

/* Fewer are done on the CPU before a card has compiled, allocated and launched. */
enum { AUTO_MIN_ROWS = 4 << 20 };

static const char *input_obstacle(const Execution *execution, const Step *step)
{
    ARRAY_EACH (input, step->inputs) {
        if ((*input)->kind == STEP_SORT || (*input)->kind == STEP_WINDOW)
            return "it reads rows that the CPU has sorted";
        if (!result_is_resident(execution, *input))
            return "its input is spilled or partitioned";
        if (result_of(execution, *input)->index.resident_bytes)
            return "the CPU has indexed its join table";
    }
    return NULL;
}

static bool does_much_with_each_row(const Execution *execution, const Step *step)
{
    ARRAY_EACH (pipeline, step->pipelines)
        if ((*pipeline)->stream_count > 1)
            return true;
    return step->kind == STEP_GROUP && device_group_layout(execution, step) != GROUPS_SHARED;
}

typedef struct {
    bool scans;
    uint64_t bytes, resident_bytes; /* of the chunks that are read */
} Source;

static void measure_source(const Execution *execution, const Pipeline *pipeline, Source *source)
{
    const Table *table = pipeline->table;
    Devices *devices = execution->request.devices;
    const TableColumn *shard = device_shard_column(execution, table);
    source->scans |= table != NULL;
    for (int fragment = 0; table && fragment < table->fragment_count; fragment++) {
        int device = device_of_fragment(table, shard, fragment, devices_count(devices));
        ARRAY_EACH (chunk, pipeline->chunks) {
            int column = (int)(*chunk - table->columns);
            size_t size = chunk_size(table, column, fragment);
            source->bytes += size;
            if (pool_holds(device_pool(devices_get(devices, device)),
                           chunk_key(table, column, fragment)))
                source->resident_bytes += size;
        }
    }
}

static bool is_worth_copying(const Execution *execution, const Step *step, const char **reason)
{
    Devices *devices = execution->request.devices;
    Source source = {0};
    ARRAY_EACH (pipeline, step->pipelines)
        measure_source(execution, *pipeline, &source);
    uint64_t room = 0;
    for (int i = 0; i < devices_count(devices); i++)
        room += pool_stats(device_pool(devices_get(devices, i))).capacity_bytes;
    if (source.scans && 2 * source.resident_bytes >= source.bytes) {
        *reason = "its columns are resident";
    } else if (source.scans && 2 * source.bytes <= room) {
        *reason = "its columns fit, and will stay";
    } else if (does_much_with_each_row(execution, step)) {
        *reason = "its work outweighs the copying";
    } else {
        *reason = "copying its rows would take longer";
        return false;
    }
    return true;
}

static bool is_worth_placing(const Execution *execution, const Step *step, int64_t min_rows,
                             const char **reason)
{
    ARRAY_EACH (input, step->inputs) {
        const DeviceRows *rows = result_of(execution, (*input))->on_devices;
        *reason = "its input is there";
        if (rows && rows->count >= min_rows)
            return true;
    }
    int64_t rows = 0;
    ARRAY_EACH (pipeline, step->pipelines)
        rows += source_row_count(execution, *pipeline);
    *reason = rows < min_rows                                     ? "too few rows"
              : device_step_ends_on_host(step) && step->limit < 0 ? "all its rows go to the host"
                                                                  : NULL;
    return !*reason && is_worth_copying(execution, step, reason);
}

bool device_suits(const Execution *execution, const Step *step, const char **reason)
{
    const Config *config = execution->request.config;
    bool by_cost = config->device == DEVICE_AUTO || config->gpu_min_rows;
    int64_t min_rows = config->gpu_min_rows ? config->gpu_min_rows : AUTO_MIN_ROWS;
    *reason = "engine.device says so";
    if (!step->pipelines.count) {
        *reason = "it has no pipeline";
        return false;
    }
    if (by_cost && !is_worth_placing(execution, step, min_rows, reason))
        return false;
    const char *obstacle = input_obstacle(execution, step);
    if (!obstacle)
        obstacle = gpu_obstacle(execution->request.compiler, step);
    *reason = obstacle ? obstacle : *reason;
    return !obstacle;
}
