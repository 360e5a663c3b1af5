/* Means, moments, regressions and products, as expressions over the primitive aggregates. */
#include "engine/sql/bind/statistics.h"

#include "engine/runtime/functions.h"
#include "engine/sql/typing/quotients.h"

static const RtFunction *const FIXED_LOGARITHM = RT_CHECKED(rt_fixed_logarithm);
static const RtFunction *const ROOT_OF_PRODUCT = RT_CHECKED(rt_root_of_product);

/* NULL where the divisor is not above zero. */
static Expr *ratio(Site site, Expr *dividend, Expr *divisor)
{
    return make_if(site, compare(site, EXPR_GREATER, divisor, make_integer(site, 0)),
                   arithmetic(site, EXPR_DIVIDE, dividend, divisor), NULL);
}

/* With a count of zero the sum is NULL, so this never divides by zero. */
static Expr *mean_of(Aggregation *aggregation, Expr *value)
{
    Expr *sum = PART(aggregation, SUM, value);
    return arithmetic(aggregation->site, EXPR_DIVIDE, sum, PART(aggregation, COUNT, value));
}

Expr *statistic_mean(Aggregation *aggregation, int variant G_GNUC_UNUSED)
{
    return mean_of(aggregation, aggregation->args.items[0]);
}

Expr *paired(Site site, Expr *value, Expr *other)
{
    return value == other ? value
                          : make_if(site, make_not(site, make_is_null(site, other)), value, NULL);
}

Expr *statistic_covariance(Aggregation *aggregation, int flags)
{
    Site site = aggregation->site;
    Expr *x = aggregation->args.items[0], *y = aggregation->args.items[aggregation->args.count - 1];
    Expr *moment = PART(aggregation, COMOMENT, x, y),
         *count = PART(aggregation, COUNT, paired(site, x, y));
    Expr *result = ratio(
        site, moment,
        flags & SAMPLE ? arithmetic(site, EXPR_SUBTRACT, count, make_integer(site, 1)) : count);
    return flags & ROOT ? CALL(site, "sqrt", result) : result;
}

/* The arguments are (y, x). Parts that the result does not use are pruned with other columns. */
Expr *statistic_regression(Aggregation *aggregation, int variant)
{
    Site site = aggregation->site;
    Expr *y = paired(site, aggregation->args.items[0], aggregation->args.items[1]);
    Expr *x = paired(site, aggregation->args.items[1], aggregation->args.items[0]);
    Expr *xx = PART(aggregation, COMOMENT, x, x), *yy = PART(aggregation, COMOMENT, y, y),
         *xy = PART(aggregation, COMOMENT, x, y);
    Expr *slope = ratio(site, xy, xx);
    switch ((Regression)variant) {
    case REGRESSION_COUNT:
        return PART(aggregation, COUNT, x);
    case MEAN_X:
    case MEAN_Y:
        return mean_of(aggregation, variant == MEAN_X ? x : y);
    case SQUARES_X:
        return xx;
    case SQUARES_Y:
        return yy;
    case PRODUCTS:
        return xy;
    case SLOPE:
        return slope;
    case INTERCEPT: {
        Expr *rise = arithmetic(site, EXPR_MULTIPLY, slope, mean_of(aggregation, x));
        return arithmetic(site, EXPR_SUBTRACT, mean_of(aggregation, y), rise);
    }
    case FIT: {
        Expr *fit =
            CALL(site, "coalesce", arithmetic(site, EXPR_MULTIPLY, slope, ratio(site, xy, yy)),
                 make_double(site, 1));
        return paired(site, fit, slope);
    }
    default:
        return ratio(site, xy, CALL(site, "sqrt", arithmetic(site, EXPR_MULTIPLY, xx, yy)));
    }
}

Aggregation first_pass_of(const Aggregation *aggregation, Window *group)
{
    Site site = aggregation->site;
    if (aggregation_has_moving_frame(aggregation))
        bind_unsupported(
            site, arena_printf(site.binder->arena, "%s over a moving frame", aggregation->name),
            "leave ORDER BY and the frame out of OVER, to take the whole partition");
    *group = (Window){0};
    for (int i = 0; aggregation->window && i < aggregation->window->partition.count; i++)
        ARRAY_PUSH(site.binder->arena, group->partition, aggregation->window->partition.items[i]);
    Aggregation first = *aggregation;
    first.window = group;
    return first;
}

static Expr *times(Site site, Expr *a, Expr *b)
{
    return arithmetic(site, EXPR_MULTIPLY, a, b);
}

static Expr *minus(Site site, Expr *value, int constant)
{
    return arithmetic(site, EXPR_SUBTRACT, value, make_integer(site, constant));
}

/* The mean of the third or fourth power of the z-scores; NULL if the values are all equal. It takes
 * two passes, since sums of raw powers cancel where the mean is large beside the spread. */
static Expr *standardised_moment(Aggregation *aggregation, int power)
{
    Site site = aggregation->site;
    Window group;
    Aggregation first = first_pass_of(aggregation, &group);
    /* Like a variance, it is worked out in plain doubles. */
    Expr *x = arena_copy(site.binder->arena, aggregation->args.items[0], sizeof *x);
    x->rational = false;
    x->unfolded = NULL;
    Expr *deviation = arithmetic(site, EXPR_SUBTRACT, x, mean_of(&first, x));
    Expr *square = times(site, deviation, deviation), *variance = mean_of(aggregation, square);
    Expr *moment = mean_of(aggregation, times(site, square, power == 3 ? deviation : square));
    Expr *scale = times(site, variance, power == 3 ? CALL(site, "sqrt", variance) : variance);
    return make_if(site,
                   compare(site, EXPR_LESS, PART(aggregation, MIN, x), PART(aggregation, MAX, x)),
                   ratio(site, moment, scale), NULL);
}

static Expr *count_as_double(Aggregation *aggregation)
{
    return cast_to(aggregation->site, PART(aggregation, COUNT, aggregation->args.items[0]),
                   TYPE(DOUBLE), false);
}

/* The adjusted Fisher-Pearson coefficient, as in DuckDB and in spreadsheets. */
Expr *statistic_skewness(Aggregation *aggregation, int variant G_GNUC_UNUSED)
{
    Site site = aggregation->site;
    Expr *n = count_as_double(aggregation),
         *root = CALL(site, "sqrt", times(site, n, minus(site, n, 1)));
    return ratio(site, times(site, root, standardised_moment(aggregation, 3)), minus(site, n, 2));
}

/* The excess over a normal distribution's. That of a sample is corrected for bias. */
Expr *statistic_kurtosis(Aggregation *aggregation, int flags)
{
    Site site = aggregation->site;
    Expr *excess = minus(site, standardised_moment(aggregation, 4), 3),
         *n = count_as_double(aggregation);
    if (!(flags & SAMPLE))
        return excess;
    Expr *corrected =
        times(site, minus(site, n, 1), minus(site, times(site, minus(site, n, -1), excess), -6));
    return ratio(site, ratio(site, corrected, minus(site, n, 2)), minus(site, n, 3));
}

/* In bits. A value that has c of the n rows adds log2(n / c) / n for each of them. */
Expr *statistic_entropy(Aggregation *aggregation, int variant G_GNUC_UNUSED)
{
    Site site = aggregation->site;
    Expr *x = settle(site, aggregation->args.items[0]);
    Window group, peers;
    Aggregation of_group = first_pass_of(aggregation, &group),
                of_value = first_pass_of(aggregation, &peers);
    ARRAY_PUSH(site.binder->arena, peers.partition, x);
    Expr *rarity = ratio(site, PART(&of_group, COUNT, x), PART(&of_value, COUNT, x));
    return mean_of(aggregation, CALL(site, "log2", rarity));
}

Expr *statistic_weighted_mean(Aggregation *aggregation, int variant G_GNUC_UNUSED)
{
    Site site = aggregation->site;
    Expr *x = aggregation->args.items[0], *weight = aggregation->args.items[1];
    Expr *weights = PART(aggregation, SUM, paired(site, weight, x));
    return arithmetic(site, EXPR_DIVIDE, PART(aggregation, SUM, times(site, x, weight)),
                      CALL(site, "nullif", weights, make_integer(site, 0)));
}

/* The product's root of that degree, or with no degree the product. Logarithms in fixed point add
 * exactly, so the result does not depend on the order of the rows, and nothing overflows on the way
 * to it. */
static Expr *root_of_product(Aggregation *aggregation, Expr *degree)
{
    Site site = aggregation->site;
    Expr *x = aggregation->args.items[0], *zero = make_double(site, 0);
    bool is_precise = x->rational && !degree;
    Expr *logarithms = PART(aggregation, SUM,
                            is_precise ? logarithm_of_quotient(site, x)
                                       : make_call(site, FIXED_LOGARITHM, DECIMAL(0), EXPRS(x)));
    Expr *negatives =
        PART(aggregation, COUNT,
             make_if(site, compare(site, EXPR_LESS, x, zero), make_integer(site, 1), NULL));
    Expr *root =
        is_precise
            ? product_of_quotients(site, logarithms, negatives)
            : make_call(site, ROOT_OF_PRODUCT, TYPE(DOUBLE),
                        EXPRS(logarithms, negatives, degree ? degree : make_integer(site, 0)));
    return make_if(site, PART(aggregation, MAX, compare(site, EXPR_EQUAL, x, zero)), zero, root);
}

Expr *statistic_product(Aggregation *aggregation, int variant G_GNUC_UNUSED)
{
    return root_of_product(aggregation, NULL);
}

Expr *statistic_geometric_mean(Aggregation *aggregation, int variant G_GNUC_UNUSED)
{
    return root_of_product(aggregation, PART(aggregation, COUNT, aggregation->args.items[0]));
}
