/* A radix sort from the most significant end. The entries of a stretch take one word of their rows'
 * keys; a long stretch is split on the highest bits in which those differ, and a short one is put
 * in order by insertion. Where the words are equal, the stretch takes its next word. */
#include "engine/exec/order.h"

#include <string.h>

enum {
    SHORT_STRETCH = 40,
    RADIX_BITS = 8,
    TEXT_BYTES = 7,                /* in a word; its last byte is 1 + how many of them are real */
    TEXT_GOES_ON = TEXT_BYTES + 2, /* in place of that */
    FILL_ROWS = 32 << 10,
};

typedef enum { WORD_INTEGERS, WORD_HIGH_HALF, WORD_REAL, WORD_TEXT } WordKind;

typedef struct {
    WordKind kind;
    const OrderKey *keys;
    int key_count; /* narrow integers share a word */
    int bits;
} Word;

struct Ordering {
    OrderList keys;
    ARRAY(Word) words;
};

typedef struct {
    int64_t begin, count;
    int word;
    int64_t depth; /* bytes of a text that earlier words have covered */
    bool filled;
} Stretch;

typedef struct {
    const Ordering *ordering;
    const Job *job;
    SortEntry *entries, *spare;
    GArray *stretches;
    Stretch filling;
} Sorter;

int order_compare_values(const OrderKey *key, Value a, Value b)
{
    if (a.null || b.null)
        return key->nulls_first ? b.null - a.null : a.null - b.null;
    int order = datum_compare(key->slot->field.form.type, a.as, b.as);
    return key->descending ? (order < 0) - (order > 0) : order;
}

/* For a field that is never NULL. Codes compare as their texts do. */
static int compare_fields(const Field *field, const uint8_t *a, const uint8_t *b)
{
    a += field->offset;
    b += field->offset;
    if (form_is_integer(&field->form)) {
        Int128 x = form_load(a, field->form.width), y = form_load(b, field->form.width);
        return (x > y) - (x < y);
    }
    if (field->form.type.kind == TYPE_DOUBLE)
        return (*(const double *)a > *(const double *)b) -
               (*(const double *)a < *(const double *)b);
    const TextField *x = (const TextField *)a, *y = (const TextField *)b;
    return kernel_text_compare((const char *)((uintptr_t)a + (uintptr_t)x->distance), x->length,
                               (const char *)((uintptr_t)b + (uintptr_t)y->distance), y->length);
}

int ordering_compare(const void *ordering, const uint8_t *a, const uint8_t *b)
{
    ARRAY_EACH (key, ((const Ordering *)ordering)->keys) {
        const Field *field = &key->slot->field;
        int order = field->form.nullable
                        ? order_compare_values(key, field_read(field, a), field_read(field, b))
                    : key->descending ? compare_fields(field, b, a)
                                      : compare_fields(field, a, b);
        if (order)
            return order;
    }
    return 0;
}

static UInt128 highest_rank(const Form *form)
{
    return (UInt128)form->range.max - (UInt128)form->range.min + form->nullable;
}

static int rank_bits(const Form *form)
{
    UInt128 highest = highest_rank(form);
    return highest >> 64 ? 128 : (int)g_bit_storage((gulong)highest);
}

Ordering *ordering_new(Arena *arena, OrderList keys)
{
    Ordering *ordering = ARENA_NEW(arena, Ordering);
    ordering->keys = keys;
    ARRAY_EACH (key, keys) {
        const Form *form = &key->slot->field.form;
        Word word = {form->type.kind == TYPE_DOUBLE ? WORD_REAL : WORD_TEXT, key, 1, 64};
        if (form_is_integer(form))
            word = (Word){WORD_INTEGERS, key, 1, rank_bits(form)};
        if (word.bits > 64)
            ARRAY_PUSH(arena, ordering->words, (Word){WORD_HIGH_HALF, key, 1, 64});
        Word *last = key > keys.items ? &ordering->words.items[ordering->words.count - 1] : NULL;
        if (last && last->bits + word.bits <= 64) {
            last->key_count++;
            last->bits += word.bits;
        } else {
            ARRAY_PUSH(arena, ordering->words, word);
        }
    }
    return ordering;
}

/* The value's place among all that its form allows. */
static UInt128 integer_rank(const OrderKey *key, const uint8_t *row)
{
    const Form *form = &key->slot->field.form;
    Int128 value = form_load(row + key->slot->field.offset, form->width);
    if (form->nullable && value == form_null(form->width))
        return key->nulls_first ? 0 : highest_rank(form);
    UInt128 rank = key->descending ? (UInt128)form->range.max - (UInt128)value
                                   : (UInt128)value - (UInt128)form->range.min;
    return rank + (form->nullable && key->nulls_first);
}

static uint64_t text_word(Text text, int64_t depth)
{
    int64_t left = text.length - depth;
    uint64_t bytes = 0;
    if (left > TEXT_BYTES)
        memcpy(&bytes, text.bytes + depth, sizeof bytes);
    else
        for (int i = 0; i < left; i++)
            bytes |= (uint64_t)(uint8_t)text.bytes[depth + i] << 8 * i;
    return (__builtin_bswap64(bytes) & ~UINT64_C(0xff)) | (uint64_t)MIN(left + 1, TEXT_GOES_ON);
}

static uint64_t real_word(double real)
{
    const uint64_t SIGN = UINT64_C(1) << 63;
    uint64_t bits;
    real += 0.0; /* -0 is 0 */
    memcpy(&bits, &real, sizeof bits);
    return bits & SIGN ? ~bits : bits | SIGN;
}

/* No double's or text's word is all zeroes or all ones, which leaves those for NULL. */
static uint64_t word_of(const Word *word, int64_t depth, const uint8_t *row)
{
    const OrderKey *key = word->keys;
    if (word->kind == WORD_HIGH_HALF)
        return (uint64_t)(integer_rank(key, row) >> 64);
    if (word->kind == WORD_INTEGERS) {
        uint64_t packed = (uint64_t)integer_rank(key, row);
        for (int i = 1; i < word->key_count; i++) /* which are narrower than a word */
            packed = packed << rank_bits(&key[i].slot->field.form) % 64 |
                     (uint64_t)integer_rank(&key[i], row);
        return packed;
    }
    Value value = field_read(&key->slot->field, row);
    if (value.null)
        return key->nulls_first ? 0 : UINT64_MAX;
    uint64_t ascending =
        word->kind == WORD_REAL ? real_word(value.as.real) : text_word(value.as.text, depth);
    return key->descending ? ~ascending : ascending;
}

static void fill(const Sorter *sorter, Stretch stretch)
{
    enum { ROWS_AHEAD = 16 };
    const Word *word = &sorter->ordering->words.items[stretch.word];
    SortEntry *entries = sorter->entries + stretch.begin;
    for (int64_t i = 0; i < stretch.count; i++) {
        if (i + ROWS_AHEAD < stretch.count)
            __builtin_prefetch(entries[i + ROWS_AHEAD].row + word->keys->slot->field.offset);
        entries[i].key = word_of(word, stretch.depth, entries[i].row);
    }
}

/* For entries whose present words are equal. */
static void push_ties(const Sorter *sorter, GArray *stack, Stretch ties)
{
    const Word *word = &sorter->ordering->words.items[ties.word];
    uint64_t key = sorter->entries[ties.begin].key;
    bool goes_on =
        word->kind == WORD_TEXT && (uint8_t)(word->keys->descending ? ~key : key) == TEXT_GOES_ON;
    ties.depth = goes_on ? ties.depth + TEXT_BYTES : 0;
    ties.word += !goes_on;
    ties.filled = false;
    if (ties.count > 1 && ties.word < sorter->ordering->words.count)
        g_array_append_val(stack, ties);
}

static void insert_in_order(SortEntry *entries, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        SortEntry moving = entries[i];
        int64_t place = i;
        for (; place > 0 && entries[place - 1].key > moving.key; place--)
            entries[place] = entries[place - 1];
        entries[place] = moving;
    }
}

static void sort_short(const Sorter *sorter, GArray *stack, Stretch stretch)
{
    SortEntry *entries = sorter->entries + stretch.begin;
    insert_in_order(entries, stretch.count);
    for (int64_t first = 0, end = 1; first < stretch.count; first = end++) {
        while (end < stretch.count && entries[end].key == entries[first].key)
            end++;
        if (end - first > 1)
            push_ties(
                sorter, stack,
                (Stretch){stretch.begin + first, end - first, stretch.word, stretch.depth, true});
    }
}

static void split(const Sorter *sorter, GArray *stack, Stretch stretch, uint64_t differing)
{
    enum { BUCKETS = 1 << RADIX_BITS };
    SortEntry *entries = sorter->entries + stretch.begin, *spare = sorter->spare + stretch.begin;
    int shift = MAX((int)g_bit_storage(differing) - RADIX_BITS, 0);
    int64_t next[BUCKETS] = {0}, start = 0;
    for (int64_t i = 0; i < stretch.count; i++)
        next[entries[i].key >> shift & (BUCKETS - 1)]++;
    for (int bucket = 0; bucket < BUCKETS; bucket++) {
        Stretch part = {stretch.begin + start, next[bucket], stretch.word, stretch.depth, true};
        if (part.count > 1)
            g_array_append_val(stack, part);
        next[bucket] = start;
        start += part.count;
    }
    for (int64_t i = 0; i < stretch.count; i++)
        spare[next[entries[i].key >> shift & (BUCKETS - 1)]++] = entries[i];
    memcpy(entries, spare, (size_t)stretch.count * sizeof *entries);
}

/* Does one round of work on a filled stretch, and pushes what is left to do. */
static void refine(const Sorter *sorter, GArray *stack, Stretch stretch)
{
    if (stretch.count <= SHORT_STRETCH) {
        sort_short(sorter, stack, stretch);
        return;
    }
    const SortEntry *entries = sorter->entries + stretch.begin;
    uint64_t differing = 0;
    bool rising = true;
    for (int64_t i = 1; i < stretch.count; i++) {
        differing |= entries[i].key ^ entries[0].key;
        rising &= entries[i].key > entries[i - 1].key;
    }
    if (rising)
        return;
    if (differing)
        split(sorter, stack, stretch, differing);
    else
        push_ties(sorter, stack, stretch);
}

static Stretch pop(GArray *stack)
{
    Stretch top = g_array_index(stack, Stretch, stack->len - 1);
    g_array_set_size(stack, stack->len - 1);
    return top;
}

static bool finish_stretch(void *context, int64_t index, int lane, GError **error)
{
    (void)lane;
    const Sorter *sorter = context;
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(Stretch));
    g_array_append_val(stack, g_array_index(sorter->stretches, Stretch, index));
    while (stack->len) {
        Stretch stretch = pop(stack);
        if (stretch.count > BATCH_ROWS && !job_continues(sorter->job, error))
            return false;
        if (!stretch.filled)
            fill(sorter, stretch);
        refine(sorter, stack, stretch);
    }
    return true;
}

static bool fill_part(void *context, int64_t index, int lane, GError **error)
{
    (void)lane, (void)error;
    const Sorter *sorter = context;
    Stretch part = sorter->filling;
    part.begin += index * FILL_ROWS;
    part.count = MIN(part.count - index * FILL_ROWS, FILL_ROWS);
    fill(sorter, part);
    return true;
}

/* Splits on this thread until the stretches are short enough to share out. */
static bool sort_on_lanes(Sorter *sorter, Execution *execution, int64_t count, GError **error)
{
    int64_t longest = MAX(count / job_lanes(execution->job) / 4, FILL_ROWS);
    g_autoptr(GArray) stack = g_array_copy(sorter->stretches);
    g_array_set_size(sorter->stretches, 0);
    while (stack->len) {
        Stretch stretch = sorter->filling = pop(stack);
        if (stretch.count <= longest) {
            g_array_append_val(sorter->stretches, stretch);
            continue;
        }
        int64_t parts = stretch.filled ? 0 : (stretch.count + FILL_ROWS - 1) / FILL_ROWS;
        if (!exec_tasks(execution, stretch.count, parts, fill_part, sorter, error))
            return false;
        refine(sorter, stack, stretch);
    }
    return exec_tasks(execution, count, sorter->stretches->len, finish_stretch, sorter, error);
}

SortEntry *ordering_sort(const Ordering *ordering, Execution *execution, RowSet *rows,
                         bool parallel, GError **error)
{
    size_t size = (size_t)rows->count * sizeof(SortEntry);
    SortEntry *entries = rowset_block(rows, size, error), *next = entries;
    if (!entries)
        return NULL;
    for (int i = 0; i < rowset_span_count(rows); i++) {
        uint8_t *row = rowset_rows(rows, rowset_span(rows, i));
        for (int n = rowset_span(rows, i)->count; n > 0; n--, row += rows->shape.size)
            *next++ = (SortEntry){0, row};
    }
    if (rows->count < 2)
        return entries;

    RowSet temporary = rowset_like(rows);
    g_autoptr(GArray) stretches = g_array_new(false, false, sizeof(Stretch));
    g_array_append_vals(stretches, &(Stretch){.count = rows->count}, 1);
    Sorter sorter = {.ordering = ordering,
                     .job = execution->job,
                     .entries = entries,
                     .spare = rowset_block(&temporary, size, error),
                     .stretches = stretches};
    bool sorted = sorter.spare && (parallel ? sort_on_lanes(&sorter, execution, rows->count, error)
                                            : finish_stretch(&sorter, 0, 0, error));
    rowset_clear(&temporary);
    return sorted ? entries : NULL;
}
