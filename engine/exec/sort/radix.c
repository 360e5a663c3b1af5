/* MSD radix sort on normalised keys. The entries of a range (a "stretch") are loaded with one word
 * of their rows' keys. A long stretch is partitioned on the highest bits in which those words
 * differ, and a short one is finished by insertion sort. Entries with equal words go on to their
 * next word.
 *
 * The sort is stable. So the last word, usually the rows' position, is left out if the rows come in
 * its order. That saves reading each tied row again, out of order.
 *
 * A long enough stretch is processed by all workers, each taking a slice. A selection leaves
 * unsorted the stretches that lie outside the wanted positions. */
#include "engine/exec/sort/radix.h"

#include <string.h>

enum {
    SHORT_STRETCH = 24,
    WARM_STRETCH = 1024,       /* the rows of this many entries fit in the CPU cache */
    SHARED_STRETCH = 32 << 10, /* fewer are not worth slicing */
    MAX_RADIX_BITS = 10,
    MAX_SLICES = 64,
    CACHE_LINE = 64,
};

typedef struct {
    int64_t begin, count;
    WordPlace place;
    bool is_filled, is_warm;
} Stretch;

typedef struct {
    Stretch *items;
    int64_t count, capacity;
} Stack;

typedef struct {
    const Ordering *ordering;
    Execution *execution;
    SortedRange wanted;
    SortEntry *entries, *spare;
    uint8_t *kinships;      /* by position in the sorted order */
    atomic_int spared_word; /* which the rows came in the order of; 0 for none */
    Stack left;             /* stretches that remain for single workers */
} Sorter;

typedef struct {
    SortEntry *entries;
    int64_t count;
    uint64_t lowest, highest;
    bool rises;
    int64_t next[1 << MAX_RADIX_BITS]; /* by bucket: its count, and then its write position */
} Slice;

/* One round of work on a long stretch. */
typedef struct RadixRound RadixRound;
typedef void Phase(const RadixRound *round, Slice *slice);

struct RadixRound {
    const Sorter *sorter;
    Stretch stretch;
    Slice *slices;
    int slice_count;
    Phase *phase;
    uint64_t lowest;
    int shift, buckets;
};

static void push(Stack *stack, Stretch stretch)
{
    if (stack->count == stack->capacity) {
        stack->capacity = 2 * stack->capacity + 64;
        stack->items = g_renew(Stretch, stack->items, stack->capacity);
    }
    stack->items[stack->count++] = stretch;
}

static bool is_wanted(const Sorter *sorter, Stretch stretch)
{
    return stretch.begin < sorter->wanted.end &&
           stretch.begin + stretch.count > sorter->wanted.begin;
}

/* Queues entries with equal words for their next word. Their final order does not matter for the
 * kinships: all but the first will follow another of them. */
static void push_ties(const Sorter *sorter, Stack *stack, Stretch ties)
{
    Kinship before = ordering_kinship(sorter->ordering, ties.place);
    bool goes_on = ordering_advance(sorter->ordering, &ties.place, sorter->entries[ties.begin].key);
    Kinship kinship = ordering_kinship(sorter->ordering, ties.place);
    if (kinship != before)
        memset(sorter->kinships + ties.begin + 1, kinship, (size_t)ties.count - 1);
    ties.is_filled = false;
    if (goes_on && (ties.place.word == 0 || ties.place.word != sorter->spared_word))
        push(stack, ties);
}

/* Insertion sort, for a stretch in which every entry is near its final position. */
static void insert_in_order(const Sorter *sorter, Stack *stack, Stretch stretch)
{
    if (!is_wanted(sorter, stretch))
        return;
    SortEntry *entries = sorter->entries + stretch.begin;
    for (int64_t i = 1; i < stretch.count; i++) {
        SortEntry moving = entries[i];
        int64_t place = i;
        for (; place > 0 && entries[place - 1].key > moving.key; place--)
            entries[place] = entries[place - 1];
        entries[place] = moving;
    }
    for (int64_t first = 0, end = 1; end < stretch.count; first = end++) {
        while (end < stretch.count && entries[end].key == entries[first].key)
            end++;
        if (end - first > 1)
            push_ties(sorter, stack,
                      (Stretch){stretch.begin + first, end - first, stretch.place, true,
                                stretch.is_warm});
    }
}

static void survey(const RadixRound *round, Slice *slice)
{
    const SortEntry *entries = slice->entries;
    if (!round->stretch.is_filled)
        ordering_fill(round->sorter->ordering, round->stretch.place, slice->entries, slice->count);
    uint64_t lowest = entries->key, highest = lowest;
    bool rises = true;
    for (int64_t i = 1; i < slice->count; i++) {
        rises &= entries[i].key > highest;
        lowest = MIN(lowest, entries[i].key);
        highest = MAX(highest, entries[i].key);
    }
    slice->lowest = lowest;
    slice->highest = highest;
    slice->rises = rises;
}

static void count_buckets(const RadixRound *round, Slice *slice)
{
    uint64_t lowest = round->lowest;
    int shift = round->shift;
    memset(slice->next, 0, (size_t)round->buckets * sizeof *slice->next);
    for (const SortEntry *entry = slice->entries, *end = entry + slice->count; entry < end; entry++)
        slice->next[(entry->key - lowest) >> shift]++;
}

static void scatter(const RadixRound *round, Slice *slice)
{
    uint64_t lowest = round->lowest;
    int shift = round->shift;
    SortEntry *spare = round->sorter->spare;
    for (const SortEntry *entry = slice->entries, *end = entry + slice->count; entry < end;
         entry++) {
        SortEntry *place = &spare[slice->next[(entry->key - lowest) >> shift]++];
        /* The CPU does not prefetch for so many streams by itself. */
        __builtin_prefetch((const void *)((uintptr_t)place + CACHE_LINE), 1);
        *place = *entry;
    }
}

static void copy_back(const RadixRound *round, Slice *slice)
{
    memcpy(slice->entries, round->sorter->spare + (slice->entries - round->sorter->entries),
           (size_t)slice->count * sizeof(SortEntry));
}

static bool run_slice(void *context, int64_t index, int worker, GError **error)
{
    (void)worker, (void)error;
    const RadixRound *round = context;
    round->phase(round, &round->slices[index]);
    return true;
}

static bool run_phase(RadixRound *round, Phase *phase, GError **error)
{
    round->phase = phase;
    return exec_tasks(round->sorter->execution, round->stretch.count, round->slice_count, run_slice,
                      round, error);
}

static void place_buckets(const RadixRound *round)
{
    int64_t start = round->stretch.begin;
    for (int bucket = 0; bucket < round->buckets; bucket++)
        for (Slice *slice = round->slices; slice < round->slices + round->slice_count; slice++) {
            int64_t count = slice->next[bucket];
            slice->next[bucket] = start;
            start += count;
        }
}

/* Adjacent short buckets are finished by one insertion sort. */
static void push_buckets(const RadixRound *round, Stack *stack)
{
    const int64_t *ends = round->slices[round->slice_count - 1].next;
    Stretch part = round->stretch, shorts = part;
    part.is_filled = true;
    shorts.count = 0;
    for (int bucket = 0; bucket < round->buckets; part.begin = ends[bucket++]) {
        part.count = ends[bucket] - part.begin;
        if (part.count <= SHORT_STRETCH) {
            shorts.count += part.count;
            continue;
        }
        insert_in_order(round->sorter, stack, shorts);
        if (is_wanted(round->sorter, part))
            push(stack, part);
        shorts.begin = ends[bucket];
        shorts.count = 0;
    }
    insert_in_order(round->sorter, stack, shorts);
}

static bool split(RadixRound *round, uint64_t highest, Stack *stack, GError **error)
{
    /* Aim for buckets whose rows fit in the cache or, once they are in it, for single entries. */
    int64_t parts = round->stretch.count / (round->stretch.is_warm ? 2 : WARM_STRETCH / 8);
    int bits = CLAMP((int)g_bit_storage((gulong)parts), 1, MAX_RADIX_BITS);
    round->shift = MAX((int)g_bit_storage(highest - round->lowest) - bits, 0);
    round->buckets = (int)((highest - round->lowest) >> round->shift) + 1;
    if (!run_phase(round, count_buckets, error))
        return false;
    place_buckets(round);
    if (!run_phase(round, scatter, error) || !run_phase(round, copy_back, error))
        return false;
    push_buckets(round, stack);
    return true;
}

/* Does one partitioning pass, and pushes the stretches that remain. */
static bool refine(RadixRound *round, Stack *stack, GError **error)
{
    Stretch stretch = round->stretch;
    Slice *slices = round->slices;
    for (int i = 0; i < round->slice_count; i++) {
        int64_t from = stretch.count * i / round->slice_count;
        slices[i].entries = round->sorter->entries + stretch.begin + from;
        slices[i].count = stretch.count * (i + 1) / round->slice_count - from;
    }
    if (!run_phase(round, survey, error))
        return false;
    uint64_t highest = 0;
    bool rises = true;
    round->lowest = UINT64_MAX;
    for (int i = 0; i < round->slice_count; i++) {
        rises &= slices[i].rises && (i == 0 || slices[i].lowest > highest);
        round->lowest = MIN(round->lowest, slices[i].lowest);
        highest = MAX(highest, slices[i].highest);
    }
    if (round->lowest == highest)
        push_ties(round->sorter, stack, stretch);
    return rises || round->lowest == highest || split(round, highest, stack, error);
}

static bool finish_stretch(void *context, int64_t index, int worker, GError **error)
{
    (void)worker;
    const Sorter *sorter = context;
    Slice slice;
    Stack stack = {0};
    bool ok = true;
    for (push(&stack, sorter->left.items[index]); ok && stack.count;) {
        Stretch stretch = stack.items[--stack.count];
        SortEntry *entries = sorter->entries + stretch.begin;
        if (!stretch.is_warm && stretch.count <= WARM_STRETCH) {
            ordering_warm(sorter->ordering, entries, stretch.count);
            stretch.is_warm = true;
        }
        if (stretch.count > SHORT_STRETCH) {
            ok = (stretch.is_warm || job_continues(sorter->execution->job, error)) &&
                 refine(&(RadixRound){sorter, stretch, &slice, .slice_count = 1}, &stack, error);
            continue;
        }
        if (!stretch.is_filled)
            ordering_fill(sorter->ordering, stretch.place, entries, stretch.count);
        insert_in_order(sorter, &stack, stretch);
    }
    g_free(stack.items);
    return ok;
}

/* Partitions one stretch at a time in parallel, until each is short enough for a single worker. */
static bool sort_on_workers(Sorter *sorter, GError **error)
{
    Stack stack = sorter->left;
    int workers = job_workers(sorter->execution->job);
    int64_t count = stack.items->count, longest = MAX(count / workers / 4, SHARED_STRETCH);
    int most_slices = (int)CLAMP(count / SHARED_STRETCH, 1, MIN(4 * workers, MAX_SLICES));
    g_autofree Slice *slices = g_new(Slice, most_slices);
    sorter->left = (Stack){0};
    bool ok = true;
    while (ok && stack.count) {
        Stretch stretch = stack.items[--stack.count];
        if (stretch.count <= longest)
            push(&sorter->left, stretch);
        else
            ok = refine(&(RadixRound){sorter, stretch, slices, .slice_count = most_slices}, &stack,
                        error);
    }
    g_free(stack.items);
    return ok &&
           exec_tasks(sorter->execution, count, sorter->left.count, finish_stretch, sorter, error);
}

/* For the passes before and after the sort, each of which takes the rows in slices. */
typedef struct {
    Sorter *sorter;
    const RowSet *rows;
    int count;
    int64_t starts[MAX_SLICES + 1]; /* what each slice takes over from those before it */
} Slicing;

static int first_span(const Slicing *slicing, int64_t slice)
{
    return (int)(rowset_span_count(slicing->rows) * slice / slicing->count);
}

/* Whether that word never falls, from the `previous` row, which may be NULL, through the entries.
 */
static bool never_falls(const Sorter *sorter, WordPlace place, uint8_t *previous,
                        SortEntry *entries, int64_t count)
{
    SortEntry before = {0, previous};
    ordering_fill(sorter->ordering, place, &before, previous != NULL);
    ordering_fill(sorter->ordering, place, entries, count);
    bool falls = entries->key < before.key;
    for (int64_t i = 1; i < count; i++)
        falls |= entries[i].key < entries[i - 1].key;
    return !falls;
}

static uint8_t *row_before_span(const RowSet *rows, int index)
{
    const Span *span = index ? rowset_span(rows, index - 1) : NULL;
    return span ? rowset_rows(rows, span) + (ptrdiff_t)(span->count - 1) * rows->shape.size : NULL;
}

static bool list_slice(void *context, int64_t slice, int worker, GError **error)
{
    (void)worker, (void)error;
    const Slicing *slicing = context;
    const RowSet *rows = slicing->rows;
    Sorter *sorter = slicing->sorter;
    SortEntry *entries = sorter->entries + slicing->starts[slice];
    for (int i = first_span(slicing, slice); i < first_span(slicing, slice + 1); i++) {
        uint8_t *row = rowset_rows(rows, rowset_span(rows, i));
        int count = rowset_span(rows, i)->count;
        for (int n = 0; n < count; n++, row += rows->shape.size)
            entries[n] = (SortEntry){0, row};
        WordPlace spared = {sorter->spared_word, 0};
        if (spared.word && !never_falls(sorter, spared, row_before_span(rows, i), entries, count))
            sorter->spared_word = 0;
        entries += count;
    }
    return true;
}

static bool list_rows(Slicing *slicing, GError **error)
{
    for (int slice = 0; slice < slicing->count; slice++) {
        slicing->starts[slice + 1] = slicing->starts[slice];
        for (int i = first_span(slicing, slice); i < first_span(slicing, slice + 1); i++)
            slicing->starts[slice + 1] += rowset_span(slicing->rows, i)->count;
    }
    return exec_tasks(slicing->sorter->execution, slicing->rows->count, slicing->count, list_slice,
                      slicing, error);
}

static bool number_slice(void *context, int64_t slice, int worker, GError **error)
{
    (void)worker, (void)error;
    const Slicing *slicing = context;
    const Sorter *sorter = slicing->sorter;
    int64_t peers = slicing->starts[slice], count = slicing->rows->count;
    for (int64_t i = count * slice / slicing->count; i < count * (slice + 1) / slicing->count;
         i++) {
        peers = peers_after(peers, sorter->kinships[i]);
        sorter->entries[i].key = (uint64_t)peers;
    }
    return true;
}

/* What the slices start from is found from the kinships alone, which take a byte a row. */
static bool number_peers(Slicing *slicing, GError **error)
{
    uint8_t *kinships = slicing->sorter->kinships;
    int64_t count = slicing->rows->count, peers = 0;
    kinships[0] = KIN_NONE;
    for (int64_t slice = 1, i = 0; slice < slicing->count; slicing->starts[slice++] = peers)
        for (int64_t end = count * slice / slicing->count; i < end; i++)
            peers = peers_after(peers, kinships[i]);
    return exec_tasks(slicing->sorter->execution, count, slicing->count, number_slice, slicing,
                      error);
}

static SortEntry *sort_rows(Sorter sorter, const RowSet *rows, RowSet *owner, bool parallel,
                            GError **error)
{
    const Ordering *ordering = sorter.ordering;
    size_t count = (size_t)rows->count;
    sorter.entries = rowset_block(owner, count * sizeof(SortEntry), error);
    bool wants_all = sorter.wanted.end - sorter.wanted.begin >= rows->count;
    sorter.spared_word = wants_all && count > 1 ? ordering_tie_breaker(ordering) : 0;
    int64_t slices = MIN(rows->count / SHARED_STRETCH, job_workers(sorter.execution->job));
    Slicing slicing = {&sorter, rows, .count = parallel ? (int)CLAMP(slices, 1, MAX_SLICES) : 1};
    if (!sorter.entries || !list_rows(&slicing, error))
        return NULL;
    if (count < 2)
        return sorter.entries;

    RowSet temporary = rowset_like(rows);
    sorter.spare = rowset_block(&temporary, count * (sizeof(SortEntry) + 1), error);
    if (!sorter.spare)
        return NULL;
    sorter.kinships = (uint8_t *)(sorter.spare + count);
    if (ordering_is_for_window(ordering))
        memset(sorter.kinships, ordering_kinship(ordering, (WordPlace){0}), count);
    push(&sorter.left, (Stretch){.count = rows->count});
    bool sorted = parallel ? sort_on_workers(&sorter, error) : finish_stretch(&sorter, 0, 0, error);
    sorted = sorted && (!ordering_is_for_window(ordering) || number_peers(&slicing, error));
    g_free(sorter.left.items);
    rowset_clear(&temporary);
    return sorted ? sorter.entries : NULL;
}

SortEntry *radix_select(const Ordering *ordering, Execution *execution, RowSet *rows,
                        SortedRange wanted, bool parallel, GError **error)
{
    return sort_rows((Sorter){ordering, execution, .wanted = wanted}, rows, rows, parallel, error);
}

SortEntry *radix_sort_into(const Ordering *ordering, Execution *execution, const RowSet *rows,
                           RowSet *owner, bool parallel, GError **error)
{
    Sorter sorter = {ordering, execution, .wanted = {0, rows->count}};
    return sort_rows(sorter, rows, owner, parallel, error);
}

SortEntry *radix_sort(const Ordering *ordering, Execution *execution, RowSet *rows, bool parallel,
                      GError **error)
{
    return radix_sort_into(ordering, execution, rows, rows, parallel, error);
}
