/* The functions of arrays that take one pass over their elements. */
#include "engine/runtime/host/nested.h"
#include "engine/types/value_print.h"

static const Type ROW = {TYPE_ARRAY, 0};

RT_DEFINE(rt_relabel)
{
    *result = args[0];
    return RT_OK;
}

/* The value is not copied as a Datum: one load of the two words that a kernel has just stored would
 * wait for all its earlier stores. */
RT_DEFINE(rt_array_of)
{
    ByteSink sink = scratch_sink(context);
    Type type = {(TypeKind)args[1].exact, 0};
    if (type_is_string(type)) {
        array_open_element(&sink, type);
        sink_put(&sink, args[0].text);
        array_close_element(&sink, type);
    } else if (type.kind == TYPE_DOUBLE) {
        array_put_double(&sink, args[0].real);
    } else {
        array_put_exact(&sink, args[0].exact);
    }
    return scratch_finish(context, &sink, result);
}

/* What is left of the array after its first `count` elements. */
static Text skip(Text array, Int128 count)
{
    Text item;
    while (count-- > 0 && array_next(&array, &item))
        continue;
    return array;
}

RT_DEFINE(rt_array_get)
{
    Text rest = skip(args[0].text, args[1].exact - 1), item;
    if (args[1].exact < 1 || !array_next(&rest, &item))
        return RT_NULL;
    Value value = array_item_value(item);
    *result = value.as;
    return value.null ? RT_NULL : RT_OK;
}

RT_DEFINE(rt_array_slice)
{
    Int128 first = args[1].exact > 1 ? args[1].exact : 1;
    Text from = skip(args[0].text, first - 1);
    result->text = (Text){from.bytes, from.length - skip(from, args[2].exact - first + 1).length};
    return RT_OK;
}

RT_DEFINE(rt_array_length)
{
    result->exact = array_length(args[0].text);
    return RT_OK;
}

RT_DEFINE(rt_array_reverse)
{
    char *out;
    int64_t left = args[0].text.length;
    if (text_reserve(context, result, left, &out) != RT_OK)
        return RT_NEED_SCRATCH;
    ARRAY_ITEMS (item, args[0].text)
        text_copy(out + (left -= item.length), item);
    return RT_OK;
}

RT_DEFINE(rt_array_find)
{
    result->exact = 0;
    ARRAY_ITEMS (item, args[0].text) {
        result->exact++;
        if (text_equal(item, args[1].text))
            return RT_OK;
    }
    return RT_NULL;
}

RT_DEFINE(rt_array_any)
{
    bool has_null = false;
    result->exact = false;
    ARRAY_ITEMS (item, args[0].text) {
        Value value = array_item_value(item);
        has_null |= value.null;
        result->exact |= value.as.exact;
    }
    return has_null && !result->exact ? RT_NULL : RT_OK;
}

RT_DEFINE(rt_array_sum)
{
    RtStatus status = RT_NULL;
    result->exact = 0;
    ARRAY_ITEMS (item, args[0].text) {
        if (array_item_is_null(item))
            continue;
        if (__builtin_add_overflow(result->exact, array_item_value(item).as.exact,
                                   &result->exact) ||
            result->exact > DECIMAL_MAX || result->exact < -DECIMAL_MAX)
            return rt_fail(context, "overflow: the number is out of range for its type",
                           NO_CULPRIT);
        status = RT_OK;
    }
    return status;
}

RT_DEFINE(rt_array_zip)
{
    int count = (int)args[1].exact;
    Text *rests = scratch_array(context, count, sizeof *rests), item;
    if (!rests)
        return RT_NEED_SCRATCH;
    Int128 length = args[0].exact;
    for (int i = 0; i < count; i++) {
        rests[i] = args[2 + i].text;
        int64_t own = array_length(rests[i]);
        length = own > length ? own : length;
    }
    ByteSink sink = scratch_sink(context);
    for (; length > 0 && sink.length <= TEXT_GROWN_MAX_BYTES; length--) {
        array_open_element(&sink, ROW);
        for (int i = 0; i < count; i++)
            sink_put(&sink, array_next(&rests[i], &item) ? item : ARRAY_NULL_ITEM);
        array_close_element(&sink, ROW);
    }
    return length > 0 ? rt_fail(context, "the array would pass the limit of 256 MiB", NO_CULPRIT)
                      : scratch_finish(context, &sink, result);
}

RT_DEFINE(rt_array_join)
{
    ByteSink sink = scratch_sink(context);
    Text separator = {0};
    ARRAY_ITEMS (item, args[0].text) {
        if (array_item_is_null(item))
            continue;
        sink_put(&sink, separator);
        sink_put(&sink, array_item_value(item).as.text);
        separator = args[1].text;
    }
    return scratch_finish(context, &sink, result);
}

RT_DEFINE(rt_array_split)
{
    Text text = args[0].text, separator = args[1].text;
    ByteSink sink = scratch_sink(context);
    for (int64_t begin = 0, end;; begin = end + separator.length) {
        end =
            separator.length > 0 ? text_find(text, begin, separator) : text_advance(text, begin, 1);
        bool is_last = end < 0 || end == text.length;
        array_put_text(&sink, text_slice(text, begin, is_last ? text.length : end));
        if (is_last)
            return scratch_finish(context, &sink, result);
    }
}

RT_DEFINE(rt_array_print)
{
    ByteSink sink = scratch_sink(context);
    value_print(&sink, (Type){TYPE_ARRAY, (int)args[1].exact}, args[0]);
    return scratch_finish(context, &sink, result);
}

RT_DEFINE(rt_array_parse)
{
    ByteSink sink = scratch_sink(context);
    if (!array_parse(&sink, type_element((Type){TYPE_ARRAY, (int)args[1].exact}), args[0].text))
        return rt_fail(context, "not an array of that type, such as {1,2} or [1,2]", args[0].text);
    return scratch_finish(context, &sink, result);
}
