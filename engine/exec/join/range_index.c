/* Builds the search trees of a range join, which are augmented trees like an interval tree.
 *
 * The rows are sorted by their keys, and then by the value of the first range condition. The rows
 * of one key become a balanced binary tree whose preorder is that order. Each node holds the most
 * permissive value in its subtree for every range condition, so a probe finds k matches among n
 * rows in O((k + 1) log n) steps, for one or two conditions. */
#include "engine/exec/join/range_index.h"

#include "engine/exec/sort/radix.h"

#include <math.h>
#include <string.h>

enum { MIN_ROWS_A_KEY = 16, ROWS_BETWEEN_POLLS = 1 << 14, ROWS_AHEAD = 8 };

typedef struct {
    const Step *table;
    const Job *job;
    const SortEntry *entries;
    uint8_t *nodes; /* one for each entry */
} Forest;

/* Two sampled rows share a key about as often as two of all the rows do, so a sample of a few times
 * the square root of the rows shows a frequent key (the birthday bound). The gaps are random
 * because equal keys often lie together. */
bool range_index_pays(const Step *table, const RowSet *rows)
{
    if (!table->keys.count)
        return true;
    int32_t gap = (int32_t)(sqrt((double)rows->count) / 4) + 1;
    g_autoptr(GRand) random = g_rand_new_with_seed(0);
    g_autoptr(GHashTable) counts = g_hash_table_new(g_int64_hash, g_int64_equal);
    double pairs = 0;
    int64_t at = 0;
    for (int i = 0; i < rowset_span_count(rows); i++) {
        const Span *span = rowset_span(rows, i);
        for (; at < span->count; at += g_rand_int_range(random, 1, 2 * gap)) {
            uint8_t *hash = rowset_rows(rows, span) + at * table->row_size;
            int earlier = GPOINTER_TO_INT(g_hash_table_lookup(counts, hash));
            g_hash_table_insert(counts, hash, GINT_TO_POINTER(earlier + 1));
            pairs += earlier;
        }
        at -= span->count;
    }
    return 2 * pairs * gap * gap > MIN_ROWS_A_KEY * (double)rows->count;
}

size_t range_index_bytes(const Step *table, int64_t row_count)
{
    return (size_t)row_count * (SORT_BYTES_A_ROW + (size_t)table->range_node_size);
}

static RangeNode *node_at(const Forest *forest, int64_t index)
{
    return (RangeNode *)(forest->nodes + index * forest->table->range_node_size);
}

/* Text is not copied, so a node refers to the text of a row. */
static void set_extreme(const RangeSummary *summary, RangeNode *node, const Field *field,
                        const void *from)
{
    const Field *extreme = &summary->extreme->field;
    if (ptype_is_plain_text(&field->ptype))
        field_write(extreme, (uint8_t *)node, field_read(field, from));
    else
        memcpy((uint8_t *)node + extreme->offset, (const uint8_t *)from + field->offset,
               (size_t)field->ptype.width);
}

static void summarise_child(const Step *table, RangeNode *node, const RangeNode *child)
{
    ARRAY_EACH (summary, table->range_summaries) {
        const Field *field = &summary->extreme->field;
        OrderKey permissive_first = {summary->extreme, !summary->wants_least,
                                     summary->null_matches};
        if (order_compare_values(&permissive_first, field_read(field, (const uint8_t *)child),
                                 field_read(field, (const uint8_t *)node)) < 0)
            set_extreme(summary, node, field, child);
    }
}

/* Makes the entries from `begin` to `end` a subtree, of a tree that ends at `tree_end`. */
static bool build_subtree(const Forest *forest, int64_t begin, int64_t end, int64_t tree_end,
                          GError **error)
{
    if (begin % ROWS_BETWEEN_POLLS == 0 && !job_continues(forest->job, error))
        return false;
    __builtin_prefetch(forest->entries[MIN(begin + ROWS_AHEAD, tree_end - 1)].row);
    RangeNode *node = node_at(forest, begin);
    *node = (RangeNode){.next = begin + 1 < tree_end ? node_at(forest, begin + 1) : NULL,
                        .skip = end < tree_end ? node_at(forest, end) : NULL,
                        .row = forest->entries[begin].row};
    ARRAY_EACH (summary, forest->table->range_summaries)
        set_extreme(summary, node, &summary->value->field, node->row);
    const int64_t children[] = {begin + 1, begin + 1 + (end - begin) / 2, end};
    for (int i = 0; i < 2; i++) {
        if (children[i] == children[i + 1])
            continue;
        if (!build_subtree(forest, children[i], children[i + 1], tree_end, error))
            return false;
        summarise_child(forest->table, node, node_at(forest, children[i]));
    }
    return true;
}

static bool same_keys(const Step *table, const uint8_t *a, const uint8_t *b)
{
    for (const OrderKey *key = table->order.items; key < table->order.items + table->keys.count;
         key++) {
        const Field *field = &key->slot->field;
        if (order_compare_values(key, field_read(field, a), field_read(field, b)) != 0)
            return false;
    }
    return true;
}

/* Finds the end of the run of equal keys at `begin` by galloping, so as to touch few rows. */
static int64_t end_of_key(const Forest *forest, int64_t begin, int64_t count)
{
    int64_t last = begin;
    for (int64_t stride = 1; stride > 0;) {
        bool is_same = last + stride < count && same_keys(forest->table, forest->entries[begin].row,
                                                          forest->entries[last + stride].row);
        last += is_same ? stride : 0;
        stride = is_same ? 2 * stride : stride / 2;
    }
    return last + 1;
}

static void link_root(RangeNode *root, uint64_t *directory, int64_t shift)
{
    uint64_t hash = *(const uint64_t *)root->row, *head = &directory[hash >> shift];
    root->skip = (const RangeNode *)(uintptr_t)(*head & POINTER_MASK);
    *head = (uintptr_t)root | (*head & ~POINTER_MASK) | join_tag(hash);
}

bool range_index_build(Execution *execution, const Step *table, const RowSet *rows, RowSet *owner,
                       uint64_t *directory, int64_t shift, GError **error)
{
    if (rows->count == 0)
        return true;
    Arena *arena = arena_new();
    RowSet sorting = rowset_like(rows);
    Forest forest = {.table = table, .job = execution->job};
    forest.entries =
        radix_sort_into(ordering_new(arena, table, false), execution, rows, &sorting, true, error);
    if (forest.entries)
        forest.nodes = rowset_block(owner, (size_t)(rows->count * table->range_node_size), error);
    bool ok = forest.nodes;
    for (int64_t begin = 0, end; ok && begin < rows->count; begin = end) {
        end = end_of_key(&forest, begin, rows->count);
        ok = build_subtree(&forest, begin, end, end, error);
        if (ok)
            link_root(node_at(&forest, begin), directory, shift);
    }
    rowset_clear(&sorting);
    arena_free(arena);
    return ok;
}
