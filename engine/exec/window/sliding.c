/* The two-stacks algorithm, which never subtracts and so serves min, max and sums of doubles too.
 *
 * Rows from `middle` to `back_end` are merged into `back`. Each row before `middle` has a suffix:
 * the merged states of all rows from it to `middle`. Suffixes overwrite the rows' own states, or go
 * in `suffixes` if the rows are spilled. The frame is its first row's suffix merged with `back`.
 * When the frame's start passes `middle`, the suffixes are computed anew. */
#include "engine/exec/window/sliding.h"

#include <string.h>

/* Running states, held in a row of their own. */
typedef struct {
    uint8_t *row;
    GPtrArray *texts; /* of GString: copies of text from pages that will be evicted */
} RunningStates;

struct SlidingAggregate {
    WindowPartition *partition;
    const WindowTask *task;
    const MergeCode *merge;
    KernelFrame frame;
    int states_offset, states_size; /* of a row's own states; the frame's follow */
    bool holds_text;
    RowSet working;
    uint8_t *initial; /* a row with the states before any merge */

    int64_t middle, back_end;
    RunningStates back, suffix, next_suffix;
    RowSet suffixes; /* in reverse order */
    RowCursor cursor, suffix_cursor;
};

static uint8_t *new_row(SlidingAggregate *aggregate)
{
    WindowPartition *partition = aggregate->partition;
    return partition->error
               ? NULL
               : row_of_nulls(&aggregate->working, partition->run->step, &partition->error);
}

static void free_text(void *text)
{
    g_string_free(text, true);
}

static RunningStates running_new(SlidingAggregate *aggregate)
{
    return (RunningStates){new_row(aggregate), g_ptr_array_new_with_free_func(free_text)};
}

SlidingAggregate *sliding_new(WindowPartition *partition, const WindowTask *task,
                              const MergeCode *merge)
{
    int offset = task->states.items->slots[0]->field.offset;
    SlidingAggregate *aggregate = g_new(SlidingAggregate, 1);
    *aggregate =
        (SlidingAggregate){.partition = partition,
                           .task = task,
                           .merge = merge,
                           .states_offset = offset,
                           .states_size = task->frame_states.items->slots[0]->field.offset - offset,
                           .holds_text = states_hold_text(task->states),
                           .working = partition_new_set(partition),
                           .suffixes = partition_new_set(partition)};
    aggregate->back = running_new(aggregate);
    aggregate->suffix = running_new(aggregate);
    aggregate->next_suffix = running_new(aggregate);
    aggregate->initial = new_row(aggregate);
    if (aggregate->initial)
        row_reset_states(task->states, aggregate->initial);
    return aggregate;
}

void sliding_free(SlidingAggregate *aggregate)
{
    g_ptr_array_unref(aggregate->back.texts);
    g_ptr_array_unref(aggregate->suffix.texts);
    g_ptr_array_unref(aggregate->next_suffix.texts);
    reader_clear(&aggregate->cursor.reader);
    reader_clear(&aggregate->suffix_cursor.reader);
    rowset_clear(&aggregate->suffixes);
    rowset_clear(&aggregate->working);
    g_free(aggregate);
}

static void merge(SlidingAggregate *aggregate, uint8_t *into, const uint8_t *from)
{
    const MergeCode *code = aggregate->merge;
    GError **error = &aggregate->partition->error;
    if (!*error && code->run(&aggregate->frame, code->arguments, into, from) != KERNEL_OK)
        frame_failure(&aggregate->frame, error);
}

/* Text is addressed relative to its row, so any text in the states must be NULL. */
static void copy_states(const SlidingAggregate *aggregate, uint8_t *to, const uint8_t *from)
{
    int first = aggregate->states_offset;
    for (int at = first; at < first + aggregate->states_size; at += sizeof(uint64_t))
        memcpy(to + at, from + at, sizeof(uint64_t));
}

void sliding_restart(SlidingAggregate *aggregate)
{
    aggregate->middle = aggregate->back_end = 0;
    copy_states(aggregate, aggregate->back.row, aggregate->initial);
}

static void accumulate(SlidingAggregate *aggregate, RunningStates *into, const uint8_t *from)
{
    merge(aggregate, into->row, from);
    if (aggregate->partition->entries || !aggregate->holds_text)
        return;
    guint held = 0;
    ARRAY_EACH (state, aggregate->task->states)
        for (int i = 0; i < state->count; i++) {
            const Field *field = &state->slots[i]->field;
            if (!ptype_is_plain_text(&field->ptype))
                continue;
            if (held == into->texts->len)
                g_ptr_array_add(into->texts, g_string_new(NULL));
            GString *copy = into->texts->pdata[held++];
            Value value = field_read(field, into->row);
            if (value.null || value.as.text.bytes == copy->str)
                continue;
            g_string_append_len(g_string_truncate(copy, 0), value.as.text.bytes,
                                value.as.text.length);
            value.as.text.bytes = copy->str;
            field_write(field, into->row, value);
        }
}

static void spill_suffixes(SlidingAggregate *aggregate, RowInterval frame)
{
    WindowPartition *partition = aggregate->partition;
    PageCursor cursor = {0};
    rowset_clear(&aggregate->suffixes);
    aggregate->suffixes.streams = true;
    aggregate->suffix_cursor = (RowCursor){aggregate->suffix_cursor.reader, 0, 0};
    aggregate->suffix_cursor.reader.set = NULL;
    copy_states(aggregate, aggregate->suffix.row, aggregate->initial);
    for (int64_t i = frame.end - 1; i >= frame.begin && !partition->error; i--) {
        RunningStates later = aggregate->suffix;
        aggregate->suffix = aggregate->next_suffix;
        aggregate->next_suffix = later;
        copy_states(aggregate, aggregate->suffix.row, aggregate->initial);
        merge(aggregate, aggregate->suffix.row, row_at(partition, &aggregate->cursor, i));
        accumulate(aggregate, &aggregate->suffix, later.row);
        if (!partition->error)
            rowset_copy(&aggregate->suffixes, &cursor, aggregate->suffix.row, &partition->error);
    }
    rowset_close(&aggregate->suffixes, &cursor, 0);
}

static void compute_suffixes(SlidingAggregate *aggregate, RowInterval frame)
{
    const SortEntry *entries = aggregate->partition->entries;
    for (int64_t i = frame.end - 2; entries && i >= frame.begin; i--)
        merge(aggregate, entries[i].row, entries[i + 1].row);
    if (!entries)
        spill_suffixes(aggregate, frame);
    aggregate->middle = aggregate->back_end = frame.end;
    copy_states(aggregate, aggregate->back.row, aggregate->initial);
}

static const uint8_t *suffix_at(SlidingAggregate *aggregate, int64_t index)
{
    WindowPartition *partition = aggregate->partition;
    return partition->entries
               ? partition->entries[index].row
               : row_in_pages(partition, &aggregate->suffixes, &aggregate->suffix_cursor,
                              aggregate->middle - 1 - index);
}

/* A row's own states and its frame's have the same layout, so one merge function serves both: this
 * is the row, shifted so that the frame's states lie where its own would. */
static uint8_t *frame_states(const SlidingAggregate *aggregate, uint8_t *row)
{
    return row + aggregate->states_size;
}

void sliding_evaluate(SlidingAggregate *aggregate, RowInterval frame, uint8_t *row)
{
    WindowPartition *partition = aggregate->partition;
    uint8_t *result = frame_states(aggregate, row);
    if (frame.begin == frame.end) {
        copy_states(aggregate, result, aggregate->initial);
        return;
    }
    if (frame.begin > aggregate->middle)
        compute_suffixes(aggregate, frame);
    for (; aggregate->back_end < frame.end; aggregate->back_end++) {
        prefetch_after(partition, aggregate->back_end);
        accumulate(aggregate, &aggregate->back,
                   row_at(partition, &aggregate->cursor, aggregate->back_end));
    }
    bool is_all_back = frame.begin == aggregate->middle && !aggregate->holds_text;
    copy_states(aggregate, result, is_all_back ? aggregate->back.row : aggregate->initial);
    if (is_all_back)
        return;
    if (frame.begin < aggregate->middle && !partition->error)
        merge(aggregate, result, suffix_at(aggregate, frame.begin));
    merge(aggregate, result, aggregate->back.row);
}

void sliding_add_piece(SlidingAggregate *whole, const SlidingAggregate *piece, uint8_t *row)
{
    merge(whole, frame_states(whole, row),
          frame_states(piece, row) + piece->states_offset - whole->states_offset);
}
