/* Each of SQL's aggregates, in terms of the primitive ones. */
#include "engine/sql/bind/statistics.h"
#include "engine/sql/typing/intervals.h"

enum { DISCRETE, CONTINUOUS };
enum { TOTAL, MEAN };

static Expr *plain(Aggregation *aggregation, int kind)
{
    return aggregation_part(aggregation, (AggregateKind)kind, aggregation->args);
}

static Expr *extreme(Aggregation *aggregation, int kind)
{
    require_order(aggregation->site, aggregation->args.items[0]);
    return plain(aggregation, kind);
}

/* Each part is summed on its own. */
static Expr *of_intervals(Aggregation *aggregation, int variant)
{
    Site site = aggregation->site;
    Expr *value = aggregation->args.items[0];
    IntervalParts parts = interval_parts(site, value);
    parts.months = PART(aggregation, SUM, parts.months);
    parts.days = PART(aggregation, SUM, parts.days);
    parts.micros = PART(aggregation, SUM, parts.micros);
    return variant == MEAN ? interval_of_quotient(site, parts, PART(aggregation, COUNT, value))
                           : interval_of_parts(site, parts);
}

/* To the nearest microsecond. */
static Expr *mean_moment(Aggregation *aggregation, int variant)
{
    Site site = aggregation->site;
    Expr *moment = aggregation->args.items[0];
    Aggregation micros = *aggregation;
    micros.args = EXPRS(retype(site, moment, TYPE(INTEGER)));
    Expr *mean = CALL(site, "round", statistic_mean(&micros, variant));
    return retype(site, cast_to(site, mean, TYPE(INTEGER), false), moment->type);
}

static Expr *count_true(Aggregation *aggregation, int variant G_GNUC_UNUSED)
{
    return PART(aggregation, COUNT,
                make_if(aggregation->site, aggregation->args.items[0],
                        make_integer(aggregation->site, 1), NULL));
}

static Expr *sum_true(Aggregation *aggregation, int variant G_GNUC_UNUSED)
{
    return PART(aggregation, SUM,
                cast_to(aggregation->site, aggregation->args.items[0], TYPE(INTEGER), false));
}

static Expr *count_distinct(Aggregation *aggregation, int variant G_GNUC_UNUSED)
{
    aggregation->distinct = true;
    return plain(aggregation, AGGREGATE_COUNT);
}

static Expr *number_in_order(Aggregation *aggregation, SortKeyList order)
{
    return aggregation_helper(aggregation, (ExprList){0}, order,
                              (WindowCall){.kind = WINDOW_ROW_NUMBER});
}

static Expr *over_group(Aggregation *aggregation, AggregateKind kind, ExprList keys,
                        SortKeyList order, Expr *value)
{
    return aggregation_helper(
        aggregation, keys, order,
        (WindowCall){.kind = WINDOW_AGGREGATE, .aggregate = kind, .args = EXPRS(value)});
}

/* The first argument, with its NULLs last, in WITHIN GROUP's direction. */
static SortKey by_value(const Aggregation *aggregation)
{
    bool descending = aggregation->order.count > 0 && aggregation->order.items[0].descending;
    return (SortKey){aggregation_filtered(aggregation, aggregation->args.items[0]), descending,
                     false};
}

/* The first or the last, in WITHIN GROUP's direction, of the values where `condition` holds. */
static Expr *outermost(Aggregation *aggregation, bool last, Expr *condition)
{
    return aggregation_part(
        aggregation, last != by_value(aggregation).descending ? AGGREGATE_MAX : AGGREGATE_MIN,
        EXPRS(make_if(aggregation->site, condition, aggregation->args.items[0], NULL)));
}

static Expr *value_at(Aggregation *aggregation, Expr *rank, Expr *place)
{
    return outermost(aggregation, true, compare(aggregation->site, EXPR_LESS_EQUAL, rank, place));
}

static Expr *fraction_of(const Aggregation *aggregation)
{
    Site site = aggregation->site;
    if (aggregation->args.count == 1)
        return make_exact(site, DECIMAL(1), 5);
    Expr *fraction = make_folded(site, aggregation->args.items[1]);
    const Expr *real = cast_to(site, fraction, TYPE(DOUBLE), false);
    if (real->kind != EXPR_CONSTANT || real->constant.null || real->constant.as.real < 0 ||
        real->constant.as.real > 1)
        bind_fail(site_of(site, fraction), NULL, "a percentile must be a constant from 0 to 1");
    return fraction;
}

/* A holistic window function of the aggregate's value and, unless it is NULL, `fraction`. */
static Expr *over_frame(Aggregation *aggregation, WindowKind kind, Expr *fraction)
{
    SortKey key = by_value(aggregation);
    Expr *args[] = {settle(aggregation->site, key.expr), fraction};
    WindowCall call = {
        .kind = kind, .args = {args, fraction ? 2 : 1}, .descending = key.descending};
    bool is_share = kind == WINDOW_QUANTILE_SHARE;
    Expr *result = window_add(aggregation->site, aggregation->chain, *aggregation->window, call,
                              args[is_share]->type);
    return is_share ? result : expr_inherit(result, args[0]);
}

static Expr *interpolate(Site site, Expr *low, Expr *high, Expr *share)
{
    if (high->type.kind == TYPE_INTEGER) /* the gap between two integers may not be one */
        high = cast_to(site, high, DECIMAL(0), false);
    Expr *result = arithmetic(
        site, EXPR_ADD, low,
        arithmetic(site, EXPR_MULTIPLY, arithmetic(site, EXPR_SUBTRACT, high, low), share));
    if (low->type.kind == TYPE_DOUBLE) {
        Expr *unbounded = make_junction(site, EXPR_OR,
                                        EXPRS(CALL(site, "isinf", low), CALL(site, "isinf", high)));
        return make_if(site, unbounded, arithmetic(site, EXPR_ADD, low, high), result);
    }
    return type_is_number(result->type) ? cast_to(site, result, TYPE(DOUBLE), false) : result;
}

static Expr *moving_percentile(Aggregation *aggregation, int variant, Expr *fraction)
{
    if (variant == DISCRETE)
        return over_frame(aggregation, WINDOW_QUANTILE, fraction);
    Expr *low = over_frame(aggregation, WINDOW_QUANTILE_BEFORE, fraction);
    Expr *high = over_frame(aggregation, WINDOW_QUANTILE_AFTER, fraction);
    return interpolate(aggregation->site, low, high,
                       over_frame(aggregation, WINDOW_QUANTILE_SHARE, fraction));
}

/* The rows are ranked, and the one or two values at the right place picked out. */
static Expr *percentile(Aggregation *aggregation, int variant)
{
    Site site = aggregation->site;
    Expr *fraction = fraction_of(aggregation), *one = make_integer(site, 1);
    SortKey key = by_value(aggregation);
    require_order(site, key.expr);
    if (aggregation_has_moving_frame(aggregation))
        return moving_percentile(aggregation, variant, fraction);
    SortKeyList order = {&key, 1};
    Expr *mark = make_folded(site, cast_to(site, fraction, TYPE(DOUBLE), false));
    WindowCall ranking = {.kind = WINDOW_RANK, .args = {&mark, 1}};
    Expr *rank = aggregation_helper(aggregation, (ExprList){0}, order, ranking);
    Expr *count = over_group(aggregation, AGGREGATE_COUNT, (ExprList){0}, order, key.expr);
    /* The key has the filter in it, so nothing else of a row is read. */
    Aggregation of_key = *aggregation;
    of_key.filter = NULL;
    of_key.args = EXPRS(key.expr);
    aggregation = &of_key;
    if (variant == DISCRETE)
        return value_at(aggregation, rank,
                        CALL(site, "greatest", one,
                             CALL(site, "ceil", arithmetic(site, EXPR_MULTIPLY, fraction, count))));

    Expr *index = arithmetic(site, EXPR_SUBTRACT, rank, one);
    Expr *place =
        arithmetic(site, EXPR_MULTIPLY, fraction, arithmetic(site, EXPR_SUBTRACT, count, one));
    Expr *low = value_at(aggregation, index, CALL(site, "floor", place)),
         *high = value_at(aggregation, index, CALL(site, "ceil", place));
    Expr *share =
        PART(aggregation, MAX, arithmetic(site, EXPR_SUBTRACT, place, CALL(site, "floor", place)));
    return interpolate(site, low, high, share);
}

/* An array of fractions gives an array. Its calls share their sort. */
static Expr *percentiles(Aggregation *aggregation, int variant)
{
    Site site = aggregation->site;
    Expr **fraction = &aggregation->args.items[1];
    ExprList results;
    if (!array_constants(site, make_folded(site, *fraction), &results))
        bind_fail(site_of(site, *fraction), NULL, "the percentiles must be constants");
    ARRAY_EACH (result, results) {
        *fraction = literal_as(site, *result, TYPE_DECIMAL);
        *result = percentile(aggregation, variant);
    }
    Expr *array = make_array(site, results);
    return results.count
               ? make_if(site, make_not(site, make_is_null(site, results.items[0])), array, NULL)
               : array;
}

static Expr *median_deviation(Aggregation *aggregation, int variant G_GNUC_UNUSED)
{
    Site site = aggregation->site;
    Window group;
    Aggregation first = first_pass_of(aggregation, &group), second = *aggregation;
    second.args = EXPRS(CALL(site, "abs",
                             arithmetic(site, EXPR_SUBTRACT, aggregation->args.items[0],
                                        percentile(&first, CONTINUOUS))));
    return percentile(&second, CONTINUOUS);
}

/* Of the commonest values, the first in order. */
static Expr *mode(Aggregation *aggregation, int variant G_GNUC_UNUSED)
{
    if (aggregation_has_moving_frame(aggregation))
        return over_frame(aggregation, WINDOW_MODE, NULL);
    Expr *value = by_value(aggregation).expr;
    Expr *count = over_group(aggregation, AGGREGATE_COUNT, EXPRS(value), (SortKeyList){0}, value);
    Expr *most = over_group(aggregation, AGGREGATE_MAX, (ExprList){0}, (SortKeyList){0}, count);
    return outermost(aggregation, false, compare(aggregation->site, EXPR_EQUAL, count, most));
}

static Expr *first_or_last(Aggregation *aggregation, int kind)
{
    if (aggregation->order.count == 0 && aggregation->window)
        aggregation->order = aggregation->window->order;
    if (aggregation->order.count == 0)
        bind_fail(aggregation->site,
                  arena_printf(aggregation->site.binder->arena,
                               "write %s(x order by y), or use any_value or %s_value",
                               aggregation->name, aggregation->name),
                  "%s needs an ORDER BY of its own", aggregation->name);
    return aggregation_part(
        aggregation, (AggregateKind)kind,
        EXPRS(aggregation->args.items[0], number_in_order(aggregation, aggregation->order)));
}

static Expr *any_value(Aggregation *aggregation, int variant G_GNUC_UNUSED)
{
    Expr *value = aggregation->args.items[0];
    if (aggregation->order.count == 0)
        return plain(aggregation, AGGREGATE_MIN);
    return PART(aggregation, ARG_MIN, value,
                paired(aggregation->site, number_in_order(aggregation, aggregation->order), value));
}

/* As in DuckDB, rows whose value is NULL are passed over. */
static Expr *value_at_extreme(Aggregation *aggregation, int kind)
{
    Site site = aggregation->site;
    Expr *value = aggregation->args.items[0], *key = settle(site, aggregation->args.items[1]);
    require_order(site, key);
    if (aggregation->order.count > 0)
        bind_unsupported(site,
                         arena_printf(site.binder->arena, "ORDER BY within %s", aggregation->name),
                         "use first(x order by ...)");
    return aggregation_part(
        aggregation, (AggregateKind)kind,
        EXPRS(value, never_null(site.binder, value) ? key : paired(site, key, value)));
}

/* A frame is read in the window's order, so only a whole partition can be sorted in another. False
 * if the call needs another. */
static bool order_frame(Aggregation *aggregation)
{
    if (aggregation->order.count == 0 ||
        sort_keys_equal(aggregation->order, aggregation->window->order))
        return true;
    if (aggregation_has_moving_frame(aggregation))
        return false;
    Window *sorted =
        arena_copy(aggregation->site.binder->arena, aggregation->window, sizeof *sorted);
    sorted->order = aggregation->order;
    aggregation->window = sorted;
    return true;
}

/* The input of the groups can be sorted in one order. False if another call has taken that. */
static bool order_groups(const Aggregation *aggregation)
{
    SortKeyList *order = &aggregation->select->order;
    aggregation->select->shows_order |= aggregation->order.count == 0 && !aggregation->distinct;
    if (order->count == 0)
        *order = aggregation->order;
    return aggregation->order.count == 0 || sort_keys_equal(*order, aggregation->order);
}

static Expr *join_texts(Aggregation *aggregation, int variant G_GNUC_UNUSED)
{
    Site site = aggregation->site;
    Expr *text = aggregation->args.items[0];
    Expr *separator =
        aggregation->args.count > 1 ? aggregation->args.items[1] : make_text(site, ",");
    if (!never_null(site.binder, separator))
        separator = CALL(site, "coalesce", separator, make_text(site, ""));
    if (aggregation->window ? !aggregation->distinct && order_frame(aggregation)
                            : order_groups(aggregation))
        return PART(aggregation, CONCAT, text, separator);
    constant_text(site, separator,
                  aggregation->window
                      ? "with DISTINCT or ORDER BY over a moving frame, the separator"
                      : "with two different orders in one SELECT, the separator");
    return CALL(site, "list_string_agg", aggregation_collect(aggregation, text), separator);
}

const Aggregate AGGREGATES[] = {
    {"count", "", plain, .variant = AGGREGATE_COUNT},
    {"count", "a", plain, AGGREGATE_COUNT, .of_one_value = true},
    {"count_if countif", "b", .build = count_true},
    {"approx_count_distinct", "a", count_distinct, .of_one_value = true},
    {"sum fsum kahan_sum", "n", plain, AGGREGATE_SUM, .of_one_value = true},
    {"sum", "I", of_intervals, .variant = TOTAL},
    {"sum", "b", sum_true, .of_one_value = true},
    {"avg mean favg", "n", statistic_mean, .of_one_value = true},
    {"avg mean", "I", of_intervals, .variant = MEAN},
    {"avg mean", "T", mean_moment, .of_one_value = true},
    {"avg mean", "Z", mean_moment, .of_one_value = true},
    {"min", "a", extreme, AGGREGATE_MIN, .of_one_value = true},
    {"max", "a", extreme, AGGREGATE_MAX, .of_one_value = true},
    {"bool_and every", "b", plain, AGGREGATE_MIN, .of_one_value = true},
    {"bool_or", "b", plain, AGGREGATE_MAX, .of_one_value = true},
    {"any_value arbitrary", "a", .build = any_value},
    {"first", "a", first_or_last, .variant = AGGREGATE_ARG_MIN},
    {"last", "a", first_or_last, .variant = AGGREGATE_ARG_MAX},
    {"arg_min argmin min_by", "aa", value_at_extreme, .variant = AGGREGATE_ARG_MIN},
    {"arg_max argmax max_by", "aa", value_at_extreme, .variant = AGGREGATE_ARG_MAX},
    {"variance var_samp", "d", statistic_covariance, SAMPLE, .of_one_value = true},
    {"var_pop", "d", statistic_covariance, POPULATION, .of_one_value = true},
    {"stddev stddev_samp", "d", statistic_covariance, SAMPLE | ROOT, .of_one_value = true},
    {"stddev_pop", "d", statistic_covariance, POPULATION | ROOT, .of_one_value = true},
    {"skewness", "d", .build = statistic_skewness},
    {"kurtosis", "d", statistic_kurtosis, .variant = SAMPLE},
    {"kurtosis_pop", "d", statistic_kurtosis, .variant = POPULATION},
    {"entropy", "a", .build = statistic_entropy},
    {"mad", "n", .build = median_deviation},
    {"product", "d", .build = statistic_product},
    {"geomean geometric_mean", "d", .build = statistic_geometric_mean},
    {"weighted_avg wavg", "nn", .build = statistic_weighted_mean},
    {"covar_samp", "dd", statistic_covariance, .variant = SAMPLE},
    {"covar_pop", "dd", statistic_covariance, .variant = POPULATION},
    {"corr", "dd", statistic_regression, .variant = CORRELATION},
    {"regr_count", "dd", statistic_regression, .variant = REGRESSION_COUNT},
    {"regr_avgx", "dd", statistic_regression, .variant = MEAN_X},
    {"regr_avgy", "dd", statistic_regression, .variant = MEAN_Y},
    {"regr_sxx", "dd", statistic_regression, .variant = SQUARES_X},
    {"regr_syy", "dd", statistic_regression, .variant = SQUARES_Y},
    {"regr_sxy", "dd", statistic_regression, .variant = PRODUCTS},
    {"regr_slope", "dd", statistic_regression, .variant = SLOPE},
    {"regr_intercept", "dd", statistic_regression, .variant = INTERCEPT},
    {"regr_r2", "dd", statistic_regression, .variant = FIT},
    {"median", "n", percentile, .variant = CONTINUOUS},
    {"median", "T", percentile, .variant = CONTINUOUS},
    {"median", "Z", percentile, .variant = CONTINUOUS},
    {"median", "I", percentile, .variant = CONTINUOUS},
    {"percentile_cont quantile_cont", "nn", percentile, CONTINUOUS, .within_group = true},
    {"percentile_cont quantile_cont", "Tn", percentile, CONTINUOUS, .within_group = true},
    {"percentile_cont quantile_cont", "Zn", percentile, CONTINUOUS, .within_group = true},
    {"percentile_cont quantile_cont", "In", percentile, CONTINUOUS, .within_group = true},
    {"percentile_disc quantile_disc quantile approx_quantile", "an", percentile, DISCRETE,
     .within_group = true},
    {"percentile_cont quantile_cont", "nA", percentiles, CONTINUOUS, .within_group = true},
    {"percentile_cont quantile_cont", "TA", percentiles, CONTINUOUS, .within_group = true},
    {"percentile_cont quantile_cont", "ZA", percentiles, CONTINUOUS, .within_group = true},
    {"percentile_cont quantile_cont", "IA", percentiles, CONTINUOUS, .within_group = true},
    {"percentile_disc quantile_disc quantile approx_quantile", "aA", percentiles, DISCRETE,
     .within_group = true},
    {"mode", "a", mode, .within_group = true},
    {"string_agg group_concat listagg", "t", join_texts, .within_group = true,
     .collects_frames = true},
    {"string_agg group_concat listagg", "tt", join_texts, .within_group = true,
     .collects_frames = true},
    {0},
};
