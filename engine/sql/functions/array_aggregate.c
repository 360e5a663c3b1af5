/* DuckDB's aggregates over the elements of one array, such as list_sum. Like the aggregates of
 * rows, they skip NULLs, and most give NULL if that leaves nothing. */
#include "engine/sql/functions/nested.h"
#include "engine/types/print.h"

static const RtFunction *const SUM = RT(rt_array_sum, .can_fail = true, .can_be_null = true);

static Expr *first_of(Site site, Expr *array)
{
    return array_get(site, array, make_integer(site, 1));
}

/* The values that are not NULL, as an array of `type`. */
static Expr *values_as(Site site, Expr *array, Type type)
{
    return cast_to(site, array_without_nulls(site, array), type_array_of(type), false);
}

static Type number_type(Site site, const Expr *array)
{
    Type type = type_element(array->type);
    if (!type_is_number(type) && type.kind != TYPE_NULL)
        bind_fail(site, "a cast such as x::double[] converts the elements",
                  "the elements must be numbers, not %s", type_name(type));
    return type.kind == TYPE_DOUBLE || type.kind == TYPE_DECIMAL ? type : DECIMAL(0);
}

static Expr *combine(Site site, Expr *values, ExprKind kind)
{
    ElementLoop loop = loop_begin(site, values);
    return loop_fold(&loop, arithmetic(site, kind, loop_accumulator(&loop), loop.element));
}

BUILDER(count)
{
    return array_size(site, array_without_nulls(site, args.items[0]));
}

BUILDER(sum)
{
    Type type = number_type(site, args.items[0]);
    return type.kind == TYPE_DOUBLE || type_element(args.items[0]->type).kind == TYPE_NULL
               ? combine(site, values_as(site, args.items[0], type), EXPR_ADD)
               : make_call(site, SUM, type, EXPRS(args.items[0]));
}

BUILDER(product)
{
    number_type(site, args.items[0]);
    return combine(site, values_as(site, args.items[0], TYPE(DOUBLE)), EXPR_MULTIPLY);
}

BUILDER(mean)
{
    return arithmetic(site, EXPR_DIVIDE, sum(site, NULL, args), count(site, NULL, args));
}

/* The variant is a SortOrder, which puts NULLs last. */
BUILDER(extreme)
{
    return first_of(site, array_sort(site, args.items[0], (SortOrder)function->variant));
}

BUILDER(any_value)
{
    return first_of(site, array_without_nulls(site, args.items[0]));
}

BUILDER(median)
{
    Expr *sorted = array_sort(
        site, values_as(site, args.items[0], number_type(site, args.items[0])), SORT_ASCENDING);
    Expr *two = make_integer(site, 2), *middles[2];
    for (int i = 0; i < 2; i++) {
        Expr *past =
            arithmetic(site, EXPR_ADD, array_size(site, sorted), make_integer(site, 1 + i));
        middles[i] =
            array_get(site, sorted, make(site, EXPR_DIVIDE, TYPE(INTEGER), EXPRS(past, two)));
    }
    return arithmetic(site, EXPR_DIVIDE, arithmetic(site, EXPR_ADD, middles[0], middles[1]), two);
}

enum { POPULATION = 0, SAMPLE = 1, ROOT = 2 };

/* Two passes: the mean, and then the squares of the deviations from it. */
BUILDER(variance)
{
    Expr *centre = mean(site, NULL, args);
    ElementLoop loop = loop_begin(site, values_as(site, args.items[0], TYPE(DOUBLE)));
    Expr *deviation = arithmetic(site, EXPR_SUBTRACT, loop.element, centre);
    Expr *squares = combine(
        site, loop_map(&loop, arithmetic(site, EXPR_MULTIPLY, deviation, deviation)), EXPR_ADD);
    Expr *degrees = arithmetic(site, EXPR_SUBTRACT, count(site, NULL, args),
                               make_integer(site, function->variant & SAMPLE));
    Expr *result = arithmetic(site, EXPR_DIVIDE, squares,
                              CALL(site, "nullif", degrees, make_integer(site, 0)));
    return function->variant & ROOT ? CALL(site, "sqrt", result) : result;
}

BUILDER(string_agg)
{
    Expr *has_values = compare(site, EXPR_GREATER, count(site, NULL, args), make_integer(site, 0));
    return make_if(site, has_values, function_call(site, "array_to_string", args), NULL);
}

typedef enum { PRODUCTS, SQUARED_GAPS, LEFT_SQUARES, RIGHT_SQUARES } PairTerm;

/* The sum of a term over the pairs of elements of two vectors. It is NULL if an element is, or if
 * the vectors differ in length. */
static Expr *sum_over_pairs(Site site, ExprList vectors, PairTerm term)
{
    Type real = TYPE(DOUBLE), reals = type_array_of(real);
    ExprList both = EXPRS(cast_to(site, vectors.items[0], reals, false),
                          cast_to(site, vectors.items[1], reals, false));
    ElementLoop loop = loop_begin(site, array_zip(site, make_integer(site, 0), both));
    Expr *a = row_field(site, loop.element, term == RIGHT_SQUARES, real),
         *b = row_field(site, loop.element, term != LEFT_SQUARES, real);
    if (term == SQUARED_GAPS)
        a = b = arithmetic(site, EXPR_SUBTRACT, a, b);
    return combine(site, loop_map(&loop, arithmetic(site, EXPR_MULTIPLY, a, b)), EXPR_ADD);
}

BUILDER(dot_product)
{
    return sum_over_pairs(site, args, PRODUCTS);
}

BUILDER(distance)
{
    return CALL(site, "sqrt", sum_over_pairs(site, args, SQUARED_GAPS));
}

BUILDER(cosine)
{
    Expr *norms = CALL(site, "sqrt",
                       arithmetic(site, EXPR_MULTIPLY, sum_over_pairs(site, args, LEFT_SQUARES),
                                  sum_over_pairs(site, args, RIGHT_SQUARES)));
    return arithmetic(site, EXPR_DIVIDE, sum_over_pairs(site, args, PRODUCTS),
                      CALL(site, "nullif", norms, make_integer(site, 0)));
}

/* list_aggregate(x, 'sum') is list_sum(x). */
BUILDER(by_name)
{
    Arena *arena = site.binder->arena;
    const char *aggregate = constant_text(site, args.items[1], "the name of the aggregate");
    const char *name = arena_printf(arena, "list_%s", aggregate);
    if (!function_exists(name))
        bind_unsupported(site_of(site, args.items[1]),
                         arena_printf(arena, "%s over an array", aggregate),
                         "aggregate its rows, as in (select mode(x) from unnest(a) t(x))");
    args.items[1] = args.items[0];
    return function_call(site, name, (ExprList){args.items + 1, args.count - 1});
}

const Function ARRAY_AGGREGATE_FUNCTIONS[] = {
    {"list_count", "A", .build = count},
    {"list_sum", "A", .build = sum},
    {"list_product", "A", .build = product},
    {"list_avg list_mean", "A", .build = mean},
    {"list_median", "A", .build = median},
    {"list_min list_bool_and", "A", .build = extreme, .variant = SORT_ASCENDING},
    {"list_max list_bool_or", "A", .build = extreme, .variant = SORT_ASCENDING | SORT_DESCENDING},
    {"list_any_value", "A", .build = any_value},
    {"list_var_pop", "A", .build = variance, .variant = POPULATION},
    {"list_var_samp", "A", .build = variance, .variant = SAMPLE},
    {"list_stddev_pop", "A", .build = variance, .variant = POPULATION | ROOT},
    {"list_stddev_samp", "A", .build = variance, .variant = SAMPLE | ROOT},
    {"list_string_agg", "At", .build = string_agg, ","},
    {"list_dot_product list_inner_product", "AA", .build = dot_product},
    {"list_distance", "AA", .build = distance},
    {"list_cosine_similarity", "AA", .build = cosine},
    {"list_aggregate list_aggr array_aggregate array_aggr", "At*", .build = by_name},
    {0},
};
