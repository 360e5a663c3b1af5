/* The WINDOW step: sorts its rows, and then fills in each one's results, a partition at a time. The
 * kernel has already computed every argument, and each row's own aggregate states.
 *
 * Both ends of a frame only ever move forwards, so the work for a row does not grow with its frame.
 */
#include "engine/exec/order.h"

enum { TASK_ROWS = 8 << 10 };

/* An entry's key is the number of its group of peers. */
typedef struct {
    Run *run;
    Lane *lane;
    SortEntry *entries;
    int64_t count;
} Partition;

typedef struct {
    int64_t start, end; /* the end is past the last row */
} Frame;

static bool same_keys(const OrderKey *keys, int count, const uint8_t *a, const uint8_t *b)
{
    for (const OrderKey *key = keys; count-- > 0; key++)
        if (order_compare_values(key, field_read(&key->slot->field, a),
                                 field_read(&key->slot->field, b)))
            return false;
    return true;
}

static Value read_at(const Partition *partition, const Slot *slot, int64_t index)
{
    return field_read(&slot->field, partition->entries[index].row);
}

/* Moves `place` to the first row that is not before the bound or, for an end, is after it. */
static int64_t advance(const Partition *partition, FrameBound bound, const Slot *bound_value,
                       bool is_end, int64_t current, int64_t place)
{
    const SortEntry *entries = partition->entries;
    int64_t count = partition->count, offset = CLAMP(bound.offset, -count, count);
    switch (bound.kind) {
    case BOUND_UNBOUNDED:
        return is_end ? count : 0;
    case BOUND_ROWS:
        return CLAMP(current + offset + is_end, 0, count);
    case BOUND_PEERS:
        while (place < count &&
               (int64_t)(entries[place].key - entries[current].key) < offset + is_end)
            place++;
        return place;
    case BOUND_VALUE: {
        const Step *step = partition->run->step;
        const OrderKey *key = &step->order.items[step->partition_count];
        Value value = read_at(partition, bound_value, current);
        if (value.null)
            value = read_at(partition, key->slot, current);
        while (place < count &&
               order_compare_values(key, read_at(partition, key->slot, place), value) < is_end)
            place++;
        return place;
    }
    }
    g_assert_not_reached();
}

static Frame next_frame(const Partition *partition, const WindowTask *task, int64_t current,
                        Frame frame)
{
    FrameBound start = task->call->start, end = task->call->end;
    if (task->call->kind < WINDOW_NTILE)
        start = end = (FrameBound){.kind = BOUND_PEERS};
    return (Frame){advance(partition, start, task->start, false, current, frame.start),
                   advance(partition, end, task->end, true, current, frame.end)};
}

/* The first count % buckets buckets have one row more than the rest. */
static int64_t ntile(int64_t index, int64_t count, int64_t buckets)
{
    int64_t size = count / buckets, in_larger = count % buckets * (size + 1);
    return 1 +
           (index < in_larger ? index / (size + 1) : count % buckets + (index - in_larger) / size);
}

static bool compute(const Partition *partition, const WindowTask *task, int64_t index, Frame frame,
                    Value *result, GError **error)
{
    WindowKind kind = task->call->kind;
    int64_t count = partition->count, n = 0;
    Slot **args = task->args.items;
    if (kind == WINDOW_NTILE || kind == WINDOW_LEAD || kind == WINDOW_NTH_VALUE) {
        *result = read_at(partition, args[kind != WINDOW_NTILE], index);
        if (result->null)
            return true;
        n = (int64_t)CLAMP(result->as.exact, -count - 1, count + 1);
        if (n <= 0 && kind != WINDOW_LEAD)
            return place_error(error, task->call->place, NULL,
                               "the argument of %s must be above zero",
                               kind == WINDOW_NTILE ? "ntile" : "nth_value");
    }
    const Value NONE = {.null = true};
    switch (kind) {
    case WINDOW_ROW_NUMBER:
        *result = (Value){.as.exact = index + 1};
        break;
    case WINDOW_RANK:
        *result = (Value){.as.exact = frame.start + 1};
        break;
    case WINDOW_DENSE_RANK:
        *result = (Value){.as.exact = partition->entries[index].key + 1};
        break;
    case WINDOW_PERCENT_RANK:
        *result = (Value){.as.real = (double)frame.start / (double)MAX(count - 1, 1)};
        break;
    case WINDOW_CUME_DIST:
        *result = (Value){.as.real = (double)frame.end / (double)count};
        break;
    case WINDOW_NTILE:
        *result = (Value){.as.exact = ntile(index, count, n)};
        break;
    case WINDOW_LEAD:
        *result = index + n >= 0 && index + n < count ? read_at(partition, args[0], index + n)
                                                      : read_at(partition, args[2], index);
        break;
    case WINDOW_NTH_VALUE:
        *result =
            frame.start + n <= frame.end ? read_at(partition, args[0], frame.start + n - 1) : NONE;
        break;
    case WINDOW_LAST_VALUE:
        *result = frame.start < frame.end ? read_at(partition, args[0], frame.end - 1) : NONE;
        break;
    case WINDOW_AGGREGATE:
        g_assert_not_reached();
    }
    return true;
}

static bool fill_values(const Partition *partition, const WindowTask *task, GError **error)
{
    Frame frame = {0};
    for (int64_t i = 0; i < partition->count; i++) {
        Value result;
        if (task->call->kind != WINDOW_ROW_NUMBER)
            frame = next_frame(partition, task, i, frame);
        if (!compute(partition, task, i, frame, &result, error))
            return false;
        field_write(&task->result->field, partition->entries[i].row, result);
    }
    return true;
}

static bool merge(const Partition *partition, KernelMerge *function, uint8_t *into,
                  const uint8_t *from, GError **error)
{
    KernelFrame *frame = &partition->lane->frame;
    return function(frame, partition->run->kernel->arguments.items, into, from) == KERNEL_OK ||
           frame_failure(frame, error);
}

/* The frame is a queue made of two stacks, so nothing is ever subtracted. Rows from `middle` to
 * `back_end` are merged into `back`. Each row before `middle` holds, in place of its own states,
 * those of all from it to `middle`; when the frame's start passes that, the back becomes the front.
 */
static bool fill_aggregate(const Partition *partition, const WindowTask *task,
                           KernelMerge *function, uint8_t *back, GError **error)
{
    const SortEntry *entries = partition->entries;
    int to_frame_states = task->frame_states.items->slots[0]->field.offset -
                          task->states.items->slots[0]->field.offset;
    int64_t middle = 0, back_end = 0;
    Frame frame = {0};
    bool sound = true;
    row_reset_states(task->states, back);
    for (int64_t i = 0; sound && i < partition->count; i++) {
        frame = next_frame(partition, task, i, frame);
        uint8_t *result = entries[i].row + to_frame_states;
        row_reset_states(task->states, result);
        if (frame.start >= frame.end)
            continue;
        if (frame.start > middle) {
            for (int64_t j = frame.end - 2; sound && j >= frame.start; j--)
                sound = merge(partition, function, entries[j].row, entries[j + 1].row, error);
            middle = back_end = frame.end;
            row_reset_states(task->states, back);
        }
        for (; sound && back_end < frame.end; back_end++)
            sound = merge(partition, function, back, entries[back_end].row, error);
        if (sound && frame.start < middle)
            sound = merge(partition, function, result, entries[frame.start].row, error);
        sound = sound && merge(partition, function, result, back, error);
    }
    return sound;
}

static bool fill_partition(const Partition *partition, uint8_t *spare_row, GError **error)
{
    const Step *step = partition->run->step;
    SortEntry *entries = partition->entries;
    int order_count = step->order.count - step->partition_count;
    bool needs_peers = false;
    ARRAY_EACH (task, step->windows)
        needs_peers |= task->call->kind != WINDOW_ROW_NUMBER;
    entries[0].key = 0;
    for (int64_t i = 1; needs_peers && i < partition->count; i++)
        entries[i].key =
            entries[i - 1].key +
            (order_count && !same_keys(&step->order.items[step->partition_count], order_count,
                                       entries[i - 1].row, entries[i].row));
    for (int i = 0; i < step->windows.count; i++) {
        const WindowTask *task = &step->windows.items[i];
        KernelMerge *function = partition->run->kernel->merges[i];
        if (!(function ? fill_aggregate(partition, task, function, spare_row, error)
                       : fill_values(partition, task, error)))
            return false;
    }
    return true;
}

/* A task takes the partitions that begin among its rows. */
static bool fill_task(void *context, int64_t index, int lane, GError **error)
{
    Run *run = context;
    const Step *step = run->step;
    SortEntry *entries = run->execution->results[step->id].entries;
    int64_t count = run->execution->views[step->id].row_count;
    int64_t begin = index * TASK_ROWS, last = MIN(begin + TASK_ROWS, count);
    const OrderKey *keys = step->order.items;
    while (begin > 0 && begin < last &&
           same_keys(keys, step->partition_count, entries[begin - 1].row, entries[begin].row))
        begin++;
    g_autofree uint8_t *spare_row = g_malloc((size_t)step->row_size);
    for (int64_t end = begin + 1; begin < last; begin = end++) {
        while (end < count &&
               same_keys(keys, step->partition_count, entries[end - 1].row, entries[end].row))
            end++;
        Partition partition = {run, run->lanes[lane], entries + begin, end - begin};
        if (!fill_partition(&partition, spare_row, error))
            return false;
    }
    return true;
}

bool exec_window(Execution *execution, Step *step, GError **error)
{
    Run run = {.execution = execution, .step = step, .pipeline = step->pipelines.items[0]};
    bool done = sort_input(&run, error);
    int64_t count = execution->views[step->id].row_count;
    done = done && exec_tasks(execution, count, (count + TASK_ROWS - 1) / TASK_ROWS, fill_task,
                              &run, error);
    run_close(&run);
    return done;
}
