/* Normalised sort keys. Narrow integers are packed into one word, and a text takes as many words as
 * it needs. */
#include "engine/exec/sort/order.h"

#include "engine/types/sort_word.h"

#include <math.h>
#include <string.h>

typedef enum { WORD_INTEGERS, WORD_HIGH_HALF, WORD_REAL, WORD_TEXT } WordKind;

typedef struct {
    WordKind kind;
    const OrderKey *keys;
    int key_count;
    int bits;
    Kinship kinship; /* of rows that are equal in all earlier words */
} KeyWord;

struct Ordering {
    OrderList keys;
    ARRAY(KeyWord) words;
    /* Rows equal in this many keys share a partition, or are peers; -1 if that is not needed. */
    int partition_keys, peer_keys;
    const Field *text; /* the first key of plain text */
};

int order_compare_values(const OrderKey *key, Value a, Value b)
{
    if (a.null || b.null)
        return key->nulls_first ? b.null - a.null : a.null - b.null;
    int order = datum_compare(key->slot->field.ptype.type, a.as, b.as);
    return key->descending ? (order < 0) - (order > 0) : order;
}

/* A NULL has a negative length. */
static Text text_at(const uint8_t *at)
{
    const TextField *field = (const TextField *)at;
    return (Text){(const char *)((uintptr_t)at + (uintptr_t)field->distance), field->length};
}

/* For a field that is never NULL. Dictionary codes compare as their texts do. */
static int compare_fields(const Field *field, const uint8_t *a, const uint8_t *b)
{
    a += field->offset;
    b += field->offset;
    if (ptype_is_integer(&field->ptype)) {
        Int128 x = ptype_load(a, field->ptype.width), y = ptype_load(b, field->ptype.width);
        return (x > y) - (x < y);
    }
    if (field->ptype.type.kind == TYPE_DOUBLE)
        return (*(const double *)a > *(const double *)b) -
               (*(const double *)a < *(const double *)b);
    Text x = text_at(a), y = text_at(b);
    return kernel_text_compare(x.bytes, x.length, y.bytes, y.length);
}

static int compare_key(const OrderKey *key, const uint8_t *a, const uint8_t *b)
{
    const Field *field = &key->slot->field;
    if (field->ptype.nullable)
        return order_compare_values(key, field_read(field, a), field_read(field, b));
    return key->descending ? compare_fields(field, b, a) : compare_fields(field, a, b);
}

int ordering_compare(const void *ordering, const uint8_t *a, const uint8_t *b)
{
    ARRAY_EACH (key, ((const Ordering *)ordering)->keys) {
        int order = compare_key(key, a, b);
        if (order)
            return order;
    }
    return 0;
}

static Kinship kinship_after(const Ordering *ordering, int equal_keys)
{
    return ordering->peer_keys >= 0 && equal_keys >= ordering->peer_keys             ? KIN_PEER
           : ordering->partition_keys >= 0 && equal_keys >= ordering->partition_keys ? KIN_PARTITION
                                                                                     : KIN_NONE;
}

bool ordering_is_for_window(const Ordering *ordering)
{
    return ordering->partition_keys >= 0;
}

Kinship ordering_kinship(const Ordering *ordering, WordPlace place)
{
    return place.word < ordering->words.count ? ordering->words.items[place.word].kinship
                                              : kinship_after(ordering, ordering->keys.count);
}

Kinship ordering_kinship_of(const Ordering *ordering, const uint8_t *previous, const uint8_t *row)
{
    int equal = 0, most = MAX(ordering->partition_keys, ordering->peer_keys);
    while (equal < most && compare_key(&ordering->keys.items[equal], previous, row) == 0)
        equal++;
    return kinship_after(ordering, equal);
}

bool ordering_same_partition(const Ordering *ordering, const uint8_t *a, const uint8_t *b)
{
    for (int i = 0; i < ordering->partition_keys; i++)
        if (compare_key(&ordering->keys.items[i], a, b) != 0)
            return false;
    return true;
}

static UInt128 highest_rank(const PhysicalType *ptype)
{
    return (UInt128)ptype->range.max - (UInt128)ptype->range.min + ptype->nullable;
}

static int rank_bits(const PhysicalType *ptype)
{
    UInt128 highest = highest_rank(ptype);
    return highest >> 64 ? 128 : (int)g_bit_storage((gulong)highest);
}

static void add_words(Arena *arena, Ordering *ordering, const OrderKey *key)
{
    const PhysicalType *ptype = &key->slot->field.ptype;
    KeyWord word = {ptype->type.kind == TYPE_DOUBLE ? WORD_REAL : WORD_TEXT, key, 1, 64,
                    kinship_after(ordering, (int)(key - ordering->keys.items))};
    if (ptype_is_integer(ptype)) {
        word.kind = WORD_INTEGERS;
        word.bits = rank_bits(ptype);
    }
    if (word.kind == WORD_TEXT && !ordering->text)
        ordering->text = &key->slot->field;
    if (word.bits > 64)
        ARRAY_PUSH(arena, ordering->words, (KeyWord){WORD_HIGH_HALF, key, 1, 64, word.kinship});
    KeyWord *last =
        ordering->words.count ? &ordering->words.items[ordering->words.count - 1] : NULL;
    if (last && last->bits + word.bits <= 64 && last->kinship == word.kinship) {
        last->key_count++;
        last->bits += word.bits;
    } else {
        ARRAY_PUSH(arena, ordering->words, word);
    }
}

static bool minds_peers(const Step *step)
{
    ARRAY_EACH (task, step->windows) {
        const WindowCall *call = task->call;
        bool excludes_peers = call->exclusion == EXCLUDE_GROUP || call->exclusion == EXCLUDE_TIES;
        if (window_has_frame(call->kind)
                ? call->start.kind == BOUND_PEERS || call->end.kind == BOUND_PEERS || excludes_peers
                : call->kind != WINDOW_ROW_NUMBER && call->kind < WINDOW_NTILE)
            return true;
    }
    return false;
}

/* Whether the task's results are the same for any order of peers. */
static bool treats_peers_alike(const WindowTask *task)
{
    const WindowCall *call = task->call;
    if (call->kind != WINDOW_AGGREGATE)
        return call->kind != WINDOW_ROW_NUMBER && call->kind < WINDOW_NTILE;
    ARRAY_EACH (state, task->states)
        if (state->count > 1 || !ptype_is_integer(&state->slots[0]->field.ptype))
            return false;
    return call->start.kind != BOUND_ROWS && call->end.kind != BOUND_ROWS &&
           call->exclusion == EXCLUDE_NONE;
}

bool order_is_unread(const Step *window)
{
    return window->last_reader->kind == STEP_GROUP && !window->last_reader->in_order;
}

/* Breaking ties by source position reads most rows once more, out of order. A window skips that if
 * neither its calls nor its reader could tell. */
static bool needs_tie_breaks(const Step *step)
{
    if (step->kind != STEP_WINDOW || !order_is_unread(step))
        return true;
    ARRAY_EACH (task, step->windows)
        if (!treats_peers_alike(task))
            return true;
    return step->partition_count + step->node->order.count == 0;
}

/* Integers are sorted as fast as their hash is. */
static bool has_integer_partitions(const Step *step)
{
    for (int i = 0; i < step->partition_count; i++)
        if (!ptype_is_integer(&step->order.items[i].slot->field.ptype))
            return false;
    return true;
}

Ordering *ordering_new(Arena *arena, const Step *step, bool by_hash)
{
    Ordering *ordering = ARENA_NEW(arena, Ordering);
    bool is_window = step->kind == STEP_WINDOW;
    int written = is_window ? step->partition_count + step->node->order.count : 0;
    by_hash &= !has_integer_partitions(step);
    if (by_hash)
        ARRAY_PUSH(arena, ordering->keys, (OrderKey){.slot = step->header});
    for (int i = 0, count = needs_tie_breaks(step) ? step->order.count : written; i < count; i++)
        ARRAY_PUSH(arena, ordering->keys, step->order.items[i]);
    ordering->partition_keys = is_window ? by_hash + step->partition_count : -1;
    ordering->peer_keys = minds_peers(step) ? by_hash + written : -1;
    ARRAY_EACH (key, ordering->keys)
        add_words(arena, ordering, key);
    return ordering;
}

/* The value's index, in sort order, among all the values that its physical type allows. */
static UInt128 integer_rank(const OrderKey *key, const uint8_t *row)
{
    const PhysicalType *ptype = &key->slot->field.ptype;
    Int128 value = ptype_load(row + key->slot->field.offset, ptype->width);
    if (ptype->nullable && value == ptype_null(ptype->width))
        return key->nulls_first ? 0 : highest_rank(ptype);
    UInt128 rank = key->descending ? (UInt128)ptype->range.max - (UInt128)value
                                   : (UInt128)value - (UInt128)ptype->range.min;
    return rank + (ptype->nullable && key->nulls_first);
}

static uint64_t real_word(double real)
{
    const uint64_t SIGN = UINT64_C(1) << 63;
    uint64_t bits;
    real += 0.0; /* -0 is 0 */
    memcpy(&bits, &real, sizeof bits);
    return bits & SIGN ? ~bits : bits | SIGN;
}

enum { ROWS_AHEAD = 16 };

/* Runs the following statement for each entry, prefetching the key's field. */
#define EACH_ENTRY(entry, entries, count, key)                                                     \
    for (SortEntry *entry = (entries), *end_ = entry + (count);                                    \
         entry < end_ &&                                                                           \
         (__builtin_prefetch(MIN(entry + ROWS_AHEAD, end_ - 1)->row + (key)->slot->field.offset),  \
          true);                                                                                   \
         entry++)

/* As integer_rank, for a key that fits in a word. Shifts the rank into each entry's key. */
static void shift_in_ranks(const OrderKey *key, uint64_t kept, SortEntry *entries, int64_t count)
{
    const Field field = key->slot->field;
    int width = field.ptype.width, bits = rank_bits(&field.ptype) % 64;
    bool nullable = field.ptype.nullable;
    /* Complementing both turns value - min into max - value. */
    uint64_t flip = key->descending ? UINT64_MAX : 0;
    uint64_t base = ((uint64_t)(flip ? field.ptype.range.max : field.ptype.range.min) ^ flip) -
                    (nullable && key->nulls_first);
    uint64_t null_rank = key->nulls_first ? 0 : (uint64_t)highest_rank(&field.ptype);
    Int128 null = ptype_null(width);
    EACH_ENTRY (entry, entries, count, key) {
        Int128 value = ptype_load(entry->row + field.offset, width);
        uint64_t rank = nullable && value == null ? null_rank : ((uint64_t)value ^ flip) - base;
        entry->key = (entry->key & kept) << bits | rank;
    }
}

/* The word of a double or a text is never all zeroes or all ones, so those can stand for NULL. */
void ordering_fill(const Ordering *ordering, WordPlace place, SortEntry *entries, int64_t count)
{
    const KeyWord *word = &ordering->words.items[place.word];
    const OrderKey *key = word->keys;
    int offset = key->slot->field.offset;
    uint64_t flip = key->descending ? UINT64_MAX : 0, null = key->nulls_first ? 0 : UINT64_MAX;
    switch (word->kind) {
    case WORD_INTEGERS:
        for (int i = 0; i < word->key_count; i++)
            shift_in_ranks(&key[i], i ? UINT64_MAX : 0, entries, count);
        break;
    case WORD_HIGH_HALF:
        EACH_ENTRY (entry, entries, count, key)
            entry->key = (uint64_t)(integer_rank(key, entry->row) >> 64);
        break;
    case WORD_REAL:
        EACH_ENTRY (entry, entries, count, key) {
            double real = *(const double *)(entry->row + offset);
            entry->key = isnan(real) ? null : real_word(real) ^ flip;
        }
        break;
    case WORD_TEXT:
        EACH_ENTRY (entry, entries, count, key) {
            __builtin_prefetch(
                text_at(MIN(entry + ROWS_AHEAD / 2, entries + count - 1)->row + offset).bytes +
                place.depth);
            Text text = text_at(entry->row + offset);
            entry->key = text.length < 0 ? null : text_sort_word(text, place.depth) ^ flip;
        }
        break;
    }
}

bool ordering_advance(const Ordering *ordering, WordPlace *place, uint64_t word)
{
    const KeyWord *done = &ordering->words.items[place->word];
    bool goes_on = done->kind == WORD_TEXT &&
                   (uint8_t)(done->keys->descending ? ~word : word) == SORT_WORD_GOES_ON;
    *place = goes_on ? (WordPlace){place->word, place->depth + SORT_WORD_BYTES}
                     : (WordPlace){place->word + 1, 0};
    return place->word < ordering->words.count;
}

int ordering_tie_breaker(const Ordering *ordering)
{
    int last = ordering->words.count - 1;
    bool breaks_ties =
        last > 0 && ordering->words.items[last].kind == WORD_INTEGERS &&
        ordering->words.items[last].kinship == kinship_after(ordering, ordering->keys.count);
    return breaks_ties ? last : 0;
}

/* Done only for a partitioned window, where the first word is certain to leave ties. */
void ordering_warm(const Ordering *ordering, const SortEntry *entries, int64_t count)
{
    if (ordering->partition_keys <= 0 || ordering->keys.count < 2)
        return;
    for (int64_t i = 0; i < count; i++)
        __builtin_prefetch(entries[i].row + ordering->keys.items[1].slot->field.offset);
    for (int64_t i = 0; ordering->text && i < count; i++)
        __builtin_prefetch(text_at(entries[i].row + ordering->text->offset).bytes);
}
