/* Walks each partition once. For each row and each call it advances the frame's edges, and then
 * computes the result: here for ranks and for values from other rows, else in sliding.c, holistic.c
 * or concat.c. In memory, the calls that direct.c knows are left to it. */
#include "engine/exec/window/frames.h"

#include "engine/exec/sort/order.h"
#include "engine/exec/window/concat.h"
#include "engine/exec/window/direct.h"
#include "engine/exec/window/holistic.h"
#include "engine/exec/window/sliding.h"

/* The start of a frame, or its exclusive end. */
typedef struct {
    FrameBound bound;
    const Slot *value; /* for BOUND_VALUE */
    int64_t place;
    RowCursor cursor;
} Edge;

typedef struct {
    int64_t group, first; /* its number, and the index of its first row */
} PeerGroup;

/* The state of one WindowTask. At most one of the last three is set. */
typedef struct {
    const WindowTask *task;
    bool has_moving_frame;  /* else it is the whole partition, or is not needed */
    Edge edges[2], hole[2]; /* of the frame, and of what EXCLUDE cuts out */
    Frame frame;
    PeerGroup peers; /* of the previous row, for a rank */
    RowCursor cursor;
    bool shares_values; /* with an earlier tracker, which owns them */
    SlidingAggregate *sliding;
    FrameValues *values;
    FrameConcat *concat;
} Tracker;

struct Evaluator {
    WindowPartition partition;
    const Step *step;
    RowSet working;
    RowCursor current;
    bool is_in_memory;
    int tracker_count;
    Tracker trackers[];
};

/* The number of the row's group of peers in its partition, from 0. */
static inline int64_t peer_group(Evaluator *evaluator, RowCursor *cursor, int64_t index)
{
    WindowPartition *partition = &evaluator->partition;
    const Field *field = &evaluator->step->peers->field;
    if (partition->entries)
        return (int64_t)partition->entries[index].key / 2;
    return (int64_t)ptype_load(row_at(partition, cursor, index) + field->offset,
                               field->ptype.width) /
           2;
}

static void advance_to_value(Evaluator *evaluator, Edge *edge, bool is_end, const uint8_t *row)
{
    WindowPartition *partition = &evaluator->partition;
    const OrderKey *key = &evaluator->step->order.items[evaluator->step->partition_count];
    const Field *field = &key->slot->field;
    Value bound = field_read(&edge->value->field, row);
    if (bound.null)
        bound = field_read(field, row);
    while (edge->place < partition->count &&
           order_compare_values(key,
                                field_read(field, row_at(partition, &edge->cursor, edge->place)),
                                bound) < is_end)
        edge->place++;
}

/* Moves the edge to where it is for `row`, which is at `index`, and returns that place. */
static inline int64_t advance(Evaluator *evaluator, Edge *edge, bool is_end, int64_t index,
                              const uint8_t *row)
{
    int64_t count = evaluator->partition.count, offset = CLAMP(edge->bound.offset, -count, count);
    switch (edge->bound.kind) {
    case BOUND_UNBOUNDED:
        return is_end ? count : 0;
    case BOUND_ROWS:
        return CLAMP(index + offset + is_end, 0, count);
    case BOUND_PEERS:
        offset += peer_group(evaluator, &evaluator->current, index) + is_end;
        while (edge->place < count && peer_group(evaluator, &edge->cursor, edge->place) < offset)
            edge->place++;
        return edge->place;
    case BOUND_VALUE:
        advance_to_value(evaluator, edge, is_end, row);
        return edge->place;
    }
    g_assert_not_reached();
}

static inline RowInterval interval(int64_t begin, int64_t end)
{
    return (RowInterval){begin, MAX(begin, end)};
}

static inline void move_frame(Evaluator *evaluator, Tracker *tracker, int64_t index,
                              const uint8_t *row)
{
    RowInterval *pieces = tracker->frame.pieces;
    int64_t begin = advance(evaluator, &tracker->edges[0], false, index, row);
    int64_t end = advance(evaluator, &tracker->edges[1], true, index, row);
    FrameExclusion exclusion = tracker->task->call->exclusion;
    if (exclusion == EXCLUDE_NONE) {
        pieces[PIECE_BEFORE] = interval(begin, end);
        return;
    }
    int64_t hole_begin = advance(evaluator, &tracker->hole[0], false, index, row);
    int64_t hole_end = advance(evaluator, &tracker->hole[1], true, index, row);
    pieces[PIECE_BEFORE] = interval(begin, MIN(end, hole_begin));
    pieces[PIECE_AFTER] = interval(MAX(begin, hole_end), end);
    if (exclusion == EXCLUDE_TIES)
        pieces[PIECE_CURRENT] = interval(MAX(begin, index), MIN(end, index + 1));
}

static int64_t frame_size(const Frame *frame)
{
    int64_t size = 0;
    for (int piece = 0; piece < FRAME_PIECES; piece++)
        size += frame->pieces[piece].end - frame->pieces[piece].begin;
    return size;
}

/* The partition's index of the frame's row number `n`, from 0; or -1 if there is none. */
static int64_t frame_row(const Frame *frame, int64_t n)
{
    for (int piece = 0; piece < FRAME_PIECES && n >= 0; piece++) {
        RowInterval rows = frame->pieces[piece];
        if (n < rows.end - rows.begin)
            return rows.begin + n;
        n -= rows.end - rows.begin;
    }
    return -1;
}

/* The first argument of the row at `index`, or `otherwise` if the partition has no such row. */
static Value value_at(Evaluator *evaluator, Tracker *tracker, int64_t index, Value otherwise)
{
    if (index < 0 || index >= evaluator->partition.count)
        return otherwise;
    return field_read(&tracker->task->args.items[0]->field,
                      row_at(&evaluator->partition, &tracker->cursor, index));
}

/* For ntile, lead and nth_value, which each take a number. */
static Value compute_with_number(Evaluator *evaluator, Tracker *tracker, int64_t index,
                                 const uint8_t *row)
{
    const Value NONE = {.null = true};
    const WindowCall *call = tracker->task->call;
    Slot **args = tracker->task->args.items;
    GError **error = &evaluator->partition.error;
    Value given = field_read(&args[call->kind != WINDOW_NTILE]->field, row);
    int64_t count = evaluator->partition.count;
    int64_t n = (int64_t)CLAMP(given.as.exact, -count - 1, count + 1);
    if (!given.null && n <= 0 && call->kind != WINDOW_LEAD && !*error)
        place_error(error, call->place, NULL, "the argument of %s must be above zero",
                    call->kind == WINDOW_NTILE ? "ntile" : "nth_value");
    if (given.null || *error)
        return NONE;
    if (call->kind == WINDOW_NTILE)
        return (Value){.as.exact = ntile(index, count, n)};
    return call->kind == WINDOW_LEAD
               ? value_at(evaluator, tracker, index + n, field_read(&args[2]->field, row))
               : value_at(evaluator, tracker, frame_row(&tracker->frame, n - 1), NONE);
}

/* For each row in turn. A rank needs no frame, only the index at which the peer group changed. */
static inline int64_t first_peer(Evaluator *evaluator, Tracker *tracker, int64_t index)
{
    int64_t group = peer_group(evaluator, &evaluator->current, index);
    if (index == 0 || group != tracker->peers.group)
        tracker->peers = (PeerGroup){group, index};
    return tracker->peers.first;
}

static Value compute(Evaluator *evaluator, Tracker *tracker, int64_t index, const uint8_t *row)
{
    const Frame *frame = &tracker->frame;
    RowInterval peers = frame->pieces[PIECE_BEFORE];
    int64_t count = evaluator->partition.count;
    switch (tracker->task->call->kind) {
    case WINDOW_ROW_NUMBER:
        return (Value){.as.exact = index + 1};
    case WINDOW_RANK:
        return (Value){.as.exact = first_peer(evaluator, tracker, index) + 1};
    case WINDOW_DENSE_RANK:
        return (Value){.as.exact = peer_group(evaluator, &evaluator->current, index) + 1};
    case WINDOW_PERCENT_RANK:
        return (Value){.as.real = (double)peers.begin / (double)MAX(count - 1, 1)};
    case WINDOW_CUME_DIST:
        return (Value){.as.real = (double)peers.end / (double)count};
    case WINDOW_NTILE:
    case WINDOW_LEAD:
    case WINDOW_NTH_VALUE:
        return compute_with_number(evaluator, tracker, index, row);
    case WINDOW_LAST_VALUE:
        return value_at(evaluator, tracker, frame_row(frame, frame_size(frame) - 1),
                        (Value){.null = true});
    case WINDOW_AGGREGATE: /* count(*), which has no states */
        return (Value){.as.exact = frame_size(frame)};
    case WINDOW_CONCAT:
        return frame_concat_evaluate(tracker->concat, frame);
    default:
        return frame_values_evaluate(tracker->values, tracker->task, frame, row);
    }
}

static void evaluate_row(Evaluator *evaluator, int64_t index, uint8_t *row)
{
    SlidingAggregate *first_piece = NULL;
    for (int i = 0; i < evaluator->tracker_count; i++) {
        Tracker *tracker = &evaluator->trackers[i];
        const WindowTask *task = tracker->task;
        if (tracker->has_moving_frame)
            move_frame(evaluator, tracker, index, row);
        if (!tracker->sliding) {
            field_write(&task->result->field, row, compute(evaluator, tracker, index, row));
            continue;
        }
        sliding_evaluate(tracker->sliding, tracker->frame.pieces[task->piece], row);
        if (task->piece == PIECE_BEFORE)
            first_piece = tracker->sliding;
        else
            sliding_add_piece(first_piece, tracker->sliding, row);
    }
}

static void restart(Tracker *tracker, int64_t count)
{
    tracker->frame.pieces[PIECE_BEFORE] = (RowInterval){0, count};
    for (int side = 0; side < 2; side++)
        tracker->edges[side].place = tracker->hole[side].place = 0;
    if (tracker->sliding)
        sliding_restart(tracker->sliding);
    if (tracker->values)
        frame_values_restart(tracker->values);
    if (tracker->concat)
        frame_concat_restart(tracker->concat);
}

static bool evaluate(Evaluator *evaluator, Feeder *feeder, GError **error)
{
    WindowPartition *partition = &evaluator->partition;
    for (int i = 0; i < evaluator->tracker_count; i++)
        restart(&evaluator->trackers[i], partition->count);
    for (int64_t index = 0; index < partition->count && !partition->error; index++) {
        uint8_t *row = row_at(partition, &evaluator->current, index);
        prefetch_after(partition, index);
        evaluate_row(evaluator, index, row);
        if (feeder && !partition->error)
            feeder_add(feeder, row, &partition->error);
        if (index % BATCH_ROWS == BATCH_ROWS - 1 && !partition->error)
            job_continues(partition->run->execution->job, &partition->error);
    }
    if (!partition->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&partition->error));
    return false;
}

static bool is_direct(const Evaluator *evaluator, const WindowTask *task)
{
    return evaluator->is_in_memory && direct_can_evaluate(task);
}

bool evaluate_entries(Evaluator *evaluator, const SortEntry *entries, int64_t count, GError **error)
{
    WindowPartition *partition = &evaluator->partition;
    bool ok = true;
    for (int64_t first = 0, end = 1; ok && first < count; first = end++) {
        while (end < count && entries[end].key)
            end++;
        partition->entries = entries + first;
        partition->count = end - first;
        partition->entries_left = count - first;
        /* Within a long partition, its evaluation prefetches. */
        for (int64_t i = MAX(first + ROWS_AHEAD, end); i < MIN(end + ROWS_AHEAD, count); i++)
            prefetch_after(partition, i - ROWS_AHEAD - first);
        ARRAY_EACH (task, evaluator->step->windows)
            if (is_direct(evaluator, task))
                direct_evaluate(task, entries + first, end - first, (RowInterval){0, end - first});
        ok = !evaluator->tracker_count || evaluate(evaluator, NULL, error);
    }
    return ok;
}

bool evaluate_pages(Evaluator *evaluator, const RowSet *rows, Feeder *feeder, GError **error)
{
    WindowPartition *partition = &evaluator->partition;
    const Field *peers = &evaluator->step->peers->field;
    RowCursor ahead = {0};
    bool ok = true;
    partition->pages = rows;
    for (int64_t first = 0, end = 1; ok && first < rows->count; first = end++) {
        while (end < rows->count &&
               ptype_load(row_in_pages(partition, rows, &ahead, end) + peers->offset,
                          peers->ptype.width) > 0)
            end++;
        partition->first = first;
        partition->count = end - first;
        ok = evaluate(evaluator, feeder, error);
    }
    reader_clear(&ahead.reader);
    return ok;
}

static bool frame_moves(const WindowCall *call)
{
    if (!window_has_frame(call->kind))
        return call->kind == WINDOW_PERCENT_RANK || call->kind == WINDOW_CUME_DIST;
    return call->start.kind != BOUND_UNBOUNDED || call->end.kind != BOUND_UNBOUNDED ||
           call->exclusion != EXCLUDE_NONE;
}

static Tracker tracker_new(const WindowTask *task)
{
    const FrameBound PEERS = {.kind = BOUND_PEERS}, OWN_ROW = {.kind = BOUND_ROWS};
    const WindowCall *call = task->call;
    bool is_framed = window_has_frame(call->kind);
    Edge hole = {.bound = call->exclusion == EXCLUDE_CURRENT_ROW ? OWN_ROW : PEERS};
    return (Tracker){.task = task,
                     .has_moving_frame = frame_moves(call),
                     .edges = {{.bound = is_framed ? call->start : PEERS, .value = task->start},
                               {.bound = is_framed ? call->end : PEERS, .value = task->end}},
                     .hole = {hole, hole}};
}

static bool edges_are_equal(const Edge *a, const Edge *b)
{
    return a->bound.kind == b->bound.kind && a->bound.offset == b->bound.offset &&
           a->value == b->value;
}

/* A median is three tasks over the same values, and several quantiles are more. */
static void find_values(Evaluator *evaluator, Tracker *tracker)
{
    const WindowTask *task = tracker->task;
    for (const Tracker *other = evaluator->trackers; other < tracker && !tracker->values; other++)
        if (other->values && other->task->args.items[0] == task->args.items[0] &&
            other->task->call->exclusion == task->call->exclusion &&
            edges_are_equal(&other->edges[0], &tracker->edges[0]) &&
            edges_are_equal(&other->edges[1], &tracker->edges[1]))
            tracker->values = other->values;
    tracker->shares_values = tracker->values;
    if (!tracker->values)
        tracker->values = frame_values_new(&evaluator->partition, task->args.items[0]);
    frame_values_serve(tracker->values, task);
}

Evaluator *evaluator_new(const Run *run, RowSet *texts, GError **error)
{
    const Step *step = run->step;
    Evaluator *evaluator =
        g_malloc0(sizeof *evaluator + (size_t)step->windows.count * sizeof(Tracker));
    WindowPartition *partition = &evaluator->partition;
    partition->run = run;
    evaluator->step = step;
    evaluator->is_in_memory = texts != NULL;
    evaluator->working = partition_new_set(partition);
    partition->null_row = row_of_nulls(&evaluator->working, step, &partition->error);
    const MergeCode *next_merge = run->kernel->merges.items;
    ARRAY_EACH (task, step->windows) {
        const MergeCode *own_merge = task->states.count ? next_merge++ : NULL;
        if (is_direct(evaluator, task))
            continue;
        Tracker *tracker = &evaluator->trackers[evaluator->tracker_count++];
        *tracker = tracker_new(task);
        if (task->states.count)
            tracker->sliding = sliding_new(partition, task, own_merge);
        else if (task->call->kind == WINDOW_CONCAT)
            tracker->concat = frame_concat_new(partition, task, texts);
        else if (window_is_holistic(task->call->kind))
            find_values(evaluator, tracker);
    }
    if (partition->error) {
        g_propagate_error(error, partition->error);
        g_clear_pointer(&evaluator, evaluator_free);
    }
    return evaluator;
}

static void tracker_clear(Tracker *tracker)
{
    for (int side = 0; side < 2; side++) {
        reader_clear(&tracker->edges[side].cursor.reader);
        reader_clear(&tracker->hole[side].cursor.reader);
    }
    reader_clear(&tracker->cursor.reader);
    g_clear_pointer(&tracker->sliding, sliding_free);
    g_clear_pointer(&tracker->concat, frame_concat_free);
    if (!tracker->shares_values)
        g_clear_pointer(&tracker->values, frame_values_free);
}

void evaluator_free(Evaluator *evaluator)
{
    if (!evaluator)
        return;
    for (int i = 0; i < evaluator->tracker_count; i++)
        tracker_clear(&evaluator->trackers[i]);
    reader_clear(&evaluator->current.reader);
    rowset_clear(&evaluator->working);
    g_free(evaluator);
}
