/* The aggregates that collect values into an array or into json.
 *
 * The bytes of an array are those of its items, so the primitive aggregate is CONCAT. With an ORDER
 * BY, each value is collected with its keys and each group is sorted when it is complete. Any
 * number of calls can thus have orders of their own, and the input needs no sort. */
#include "engine/sql/bind/aggregate.h"

static const RtFunction *const SORT_ROWS = RT(rt_array_sort_rows);

static Expr *concatenate(Aggregation *aggregation, Expr *item)
{
    Expr *empty = make_empty_array(aggregation->site, item->type);
    return with_facts_of(PART(aggregation, CONCAT, item, empty), item);
}

Expr *aggregation_collect(Aggregation *aggregation, Expr *value)
{
    Site site = aggregation->site;
    Arena *arena = site.binder->arena;
    /* CONCAT drops repeats only over groups, and only by their bytes. */
    if (aggregation->distinct && (aggregation->window || !compares_as_stored(value->type))) {
        Aggregation all = *aggregation;
        all.distinct = false;
        if (all.order.count == 0)
            ARRAY_PUSH(arena, all.order, (SortKey){.expr = value});
        return array_distinct(site, aggregation_collect(&all, value));
    }
    if (aggregation->order.count == 0) {
        if (!aggregation->window)
            aggregation->select->shows_order |= !aggregation->distinct;
        return concatenate(aggregation, make_item(site, value));
    }
    ExprList fields = {0};
    char *orders = arena_alloc(arena, (size_t)aggregation->order.count + 1);
    ARRAY_EACH (key, aggregation->order) {
        orders[fields.count] = (char)(SORT_ASCENDING | (key->descending ? SORT_DESCENDING : 0) |
                                      (key->nulls_first ? SORT_NULLS_FIRST : 0));
        ARRAY_PUSH(arena, fields, comparison_key(site, key->expr));
    }
    ARRAY_PUSH(arena, fields, value);
    Expr *rows = concatenate(aggregation, make_item(site, make_row(site, fields)));
    Expr *values = make_call(site, SORT_ROWS, array_type(site, value->type),
                             EXPRS(rows, make_text(site, orders)));
    with_facts_of(values, value);
    return aggregation->distinct ? array_distinct(site, values) : values;
}

static Expr *to_array(Aggregation *aggregation, int variant G_GNUC_UNUSED)
{
    return aggregation_collect(aggregation, aggregation->args.items[0]);
}

/* Narrows the filter to the first `count` rows of each group that pass it, in the order of its one
 * key, so that no others are collected. The optimiser reads the count from the window's call. */
static void keep_first_rows(Aggregation *aggregation, int64_t count)
{
    Site site = aggregation->site;
    SortKey key = aggregation->order.items[0];
    key.expr = aggregation_filtered(aggregation, key.expr);
    Expr *most = make_integer(site, count);
    Expr *number = aggregation_helper(aggregation, (ExprList){0}, (SortKeyList){&key, 1},
                                      (WindowCall){.kind = WINDOW_ROW_NUMBER, .args = {&most, 1}});
    aggregation->filter = make_junction(
        site, EXPR_AND, EXPRS(compare(site, EXPR_LESS_EQUAL, number, most), aggregation->filter));
}

/* max(x, n) and max_by(x, key, n): an array of the values of the n rows with the greatest keys. */
static Expr *top_values(Aggregation *aggregation, int descending)
{
    Site site = aggregation->site;
    Expr **args = aggregation->args.items, *key = settle(site, args[aggregation->args.count - 2]);
    int64_t count =
        constant_integer(site, args[aggregation->args.count - 1], "the number of values");
    require_order(site, key);
    ExprList tests = {0};
    if (aggregation->filter) /* first, since it may guard the arguments */
        ARRAY_PUSH(site.binder->arena, tests, aggregation->filter);
    ARRAY_PUSH(site.binder->arena, tests, make_not(site, make_is_null(site, key)));
    ARRAY_PUSH(site.binder->arena, tests, make_not(site, make_is_null(site, args[0])));
    Aggregation sorted = *aggregation;
    sorted.filter = make_junction(site, EXPR_AND, tests);
    sorted.order = (SortKeyList){&(SortKey){key, descending, false}, 1};
    if (!aggregation->window && count > 0)
        keep_first_rows(&sorted, count);
    return array_slice(site, aggregation_collect(&sorted, args[0]), make_integer(site, 1),
                       make_integer(site, count));
}

typedef enum { SPACED, COMPACT, AS_JSONB } JsonStyle;

static Expr *styled(Site site, Expr *json, JsonStyle style)
{
    return style == AS_JSONB ? json_format(site, json, FORMAT_AS_JSONB) : json;
}

/* The values are collected as they are, so that DISTINCT puts them in their own order. */
static Expr *to_json_array(Aggregation *aggregation, int style)
{
    Site site = aggregation->site;
    ElementLoop loop = loop_begin(site, to_array(aggregation, 0));
    Expr *texts = loop_map(&loop, json_value_text(site, loop.element));
    return styled(
        site,
        json_enclose(site, texts, &(JsonPunctuation){"[", NULL, style == SPACED ? ", " : ",", "]"}),
        (JsonStyle)style);
}

static Expr *to_json_object(Aggregation *aggregation, int style)
{
    Site site = aggregation->site;
    JsonPunctuation punctuation = style == SPACED ? (JsonPunctuation){"{ ", " : ", ", ", " }"}
                                                  : (JsonPunctuation){"{", ":", ",", "}"};
    Expr *member = json_member_text(site, aggregation->args.items[0], aggregation->args.items[1],
                                    &punctuation);
    return styled(site, json_enclose(site, aggregation_collect(aggregation, member), &punctuation),
                  (JsonStyle)style);
}

const Aggregate NESTED_AGGREGATES[] = {
    {"array_agg list", "a", to_array, .of_one_value = true, .keeps_nulls = true},
    {"min", "ai", top_values, .variant = false},
    {"max", "ai", top_values, .variant = true},
    {"arg_min argmin min_by", "aai", top_values, .variant = false},
    {"arg_max argmax max_by", "aai", top_values, .variant = true},
    {"json_agg", "a", to_json_array, SPACED, .of_one_value = true, .keeps_nulls = true},
    {"jsonb_agg", "a", to_json_array, AS_JSONB, .of_one_value = true, .keeps_nulls = true},
    {"json_group_array", "a", to_json_array, COMPACT, .of_one_value = true, .keeps_nulls = true},
    {"json_object_agg", "aa", to_json_object, SPACED, .of_one_value = true, .keeps_nulls = true},
    {"jsonb_object_agg", "aa", to_json_object, AS_JSONB, .of_one_value = true, .keeps_nulls = true},
    {"json_group_object", "aa", to_json_object, COMPACT, .of_one_value = true, .keeps_nulls = true},
    {0},
};
