/* The functions of arrays that sort an index of their items: sorting, and the set operations. Items
 * compare as their bytes do. */
#include "engine/runtime/host/nested.h"
#include "engine/runtime/kernel.h"

#include <stdlib.h>

typedef struct {
    Text *items;
    int64_t count;
} ItemIndex;

typedef int ItemComparison(const void *a, const void *b, void *orders);

static int compare_bytes(Text a, Text b)
{
    return kernel_text_compare(a.bytes, a.length, b.bytes, b.length);
}

static int compare_as(Text a, Text b, int order)
{
    int nulls = array_item_is_null(a) - array_item_is_null(b);
    if (nulls)
        return order & SORT_NULLS_FIRST ? -nulls : nulls;
    return order & SORT_DESCENDING ? compare_bytes(b, a) : compare_bytes(a, b);
}

/* Breaks every tie, which makes the sort stable. */
static int compare_places(const void *a, const void *b, void *orders __attribute__((unused)))
{
    const char *left = ((const Text *)a)->bytes, *right = ((const Text *)b)->bytes;
    return (left > right) - (left < right);
}

static int compare_items(const void *a, const void *b, void *orders)
{
    int order = compare_as(*(const Text *)a, *(const Text *)b, ((const Text *)orders)->bytes[0]);
    return order ? order : compare_places(a, b, NULL);
}

static int compare_rows(const void *a, const void *b, void *pointer)
{
    const Text *orders = pointer;
    Text left = array_item_value(*(const Text *)a).as.text, left_key;
    Text right = array_item_value(*(const Text *)b).as.text, right_key;
    for (int64_t i = 0; i < orders->length; i++) {
        array_next(&left, &left_key);
        array_next(&right, &right_key);
        int order = compare_as(left_key, right_key, orders->bytes[i]);
        if (order)
            return order;
    }
    return compare_places(a, b, NULL);
}

static void sort(ItemIndex index, ItemComparison *compare, Text orders)
{
    qsort_r(index.items, (size_t)index.count, sizeof *index.items, compare, &orders);
}

/* The index has no items if the scratch is too small for it, and for a result of `room` bytes.
 * Asking for both at once means that nothing is sorted twice. */
static ItemIndex sorted_index(RtContext *context, Text array, Text orders, int64_t room)
{
    ItemIndex index = {.count = array_length(array)};
    index.items = scratch_array(context, index.count, sizeof *index.items);
    if (!index.items || !rt_scratch(context, room))
        return (ItemIndex){0};
    context->scratch_used -= room;
    for (int64_t i = 0; array_next(&array, &index.items[i]); i++)
        continue;
    sort(index, compare_items, orders);
    return index;
}

static ItemIndex ascending_index(RtContext *context, Text array, int64_t room)
{
    return sorted_index(context, array, (Text){&(char){SORT_ASCENDING}, 1}, room);
}

static RtStatus write_items(RtContext *context, ItemIndex index, Datum *result)
{
    if (!index.items)
        return RT_NEED_SCRATCH;
    ByteSink sink = scratch_sink(context);
    for (int64_t i = 0; i < index.count; i++)
        sink_put(&sink, index.items[i]);
    return scratch_finish(context, &sink, result);
}

RT_DEFINE(rt_array_sort)
{
    Text array = args[0].text;
    return write_items(context, sorted_index(context, array, args[1].text, array.length), result);
}

/* A row, and an abbreviated key: a row with a lower one sorts first. */
typedef struct {
    Text row;
    uint64_t prefix;
} PrefixedRow;

static uint64_t prefix_of(Text row, int order)
{
    Text fields = array_item_value(row).as.text, key;
    array_next(&fields, &key);
    if (array_item_is_null(key))
        return order & SORT_NULLS_FIRST ? 0 : UINT64_MAX;
    uint64_t prefix = 0;
    for (int64_t i = 0; i < (int64_t)sizeof prefix; i++)
        prefix = prefix << 8 | (i < key.length ? (uint8_t)key.bytes[i] : 0);
    return order & SORT_DESCENDING ? ~prefix : prefix;
}

static int compare_prefixed(const void *a, const void *b, void *orders)
{
    const PrefixedRow *left = a, *right = b;
    return left->prefix == right->prefix  ? compare_rows(&left->row, &right->row, orders)
           : left->prefix < right->prefix ? -1
                                          : 1;
}

RT_DEFINE(rt_array_sort_rows)
{
    Text array = args[0].text, orders = args[1].text, key;
    int64_t count = array_length(array), room = array.length;
    PrefixedRow *rows = scratch_array(context, count, sizeof *rows);
    if (!rows || !rt_scratch(context, room))
        return RT_NEED_SCRATCH;
    context->scratch_used -= room;
    for (int64_t i = 0; i < count && array_next(&array, &rows[i].row); i++)
        rows[i].prefix = prefix_of(rows[i].row, orders.bytes[0]);
    qsort_r(rows, (size_t)count, sizeof *rows, compare_prefixed, &orders);
    ByteSink sink = scratch_sink(context);
    for (int64_t i = 0; i < count; i++) {
        Text value = array_item_value(rows[i].row).as.text;
        for (int64_t skipped = 0; skipped < orders.length; skipped++)
            array_next(&value, &key);
        sink_put(&sink, value);
    }
    return scratch_finish(context, &sink, result);
}

RT_DEFINE(rt_array_distinct)
{
    Text values = args[0].text, keys = args[1].text, value, key;
    ItemIndex index = ascending_index(context, keys, values.length);
    if (!index.items)
        return RT_NEED_SCRATCH;
    int64_t kept = 0;
    for (int64_t i = 0; i < index.count; i++)
        if (kept == 0 || !text_equal(index.items[i], index.items[kept - 1]))
            index.items[kept++] = index.items[i];
    index.count = kept;
    sort(index, compare_places, NO_CULPRIT);
    for (int64_t i = 0; i < kept && array_next(&keys, &key) && array_next(&values, &value);)
        if (key.bytes == index.items[i].bytes)
            index.items[i++] = value;
    return write_items(context, index, result);
}

static int compare_for_search(const void *a, const void *b)
{
    return compare_bytes(*(const Text *)a, *(const Text *)b);
}

RT_DEFINE(rt_array_common)
{
    ItemIndex index = ascending_index(context, args[1].text, args[0].text.length);
    if (!index.items)
        return RT_NEED_SCRATCH;
    ByteSink sink = scratch_sink(context);
    ARRAY_ITEMS (item, args[0].text)
        if (!array_item_is_null(item) &&
            bsearch(&item, index.items, (size_t)index.count, sizeof item, compare_for_search))
            sink_put(&sink, item);
    return scratch_finish(context, &sink, result);
}
