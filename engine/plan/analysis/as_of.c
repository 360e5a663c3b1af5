/* Builds the window calls and conditions that pick the nearest row to meet an inequality. */
#include "engine/plan/analysis/as_of.h"

#include "engine/plan/analysis/property.h"
#include "engine/plan/analysis/range_condition.h"
#include "engine/plan/analysis/rewrite.h"

static bool take_apart(Expr *condition, const IdentityMap *columns, Inequality *inequality)
{
    Expr **args = condition->args.items;
    int side = property_reads(args[1], columns);
    *inequality = (Inequality){condition, side, args[side], range_direction(condition, side) < 0};
    return property_reads(args[side], columns) && property_reads_only(args[side], columns) &&
           !property_reads(args[!side], columns);
}

bool as_of_inequality(Expr *condition, const IdentityMap *columns, Inequality *inequality)
{
    return condition->kind >= EXPR_LESS && condition->kind <= EXPR_GREATER_EQUAL &&
           take_apart(condition, columns, inequality);
}

bool as_of_exclusion(Expr *condition, const IdentityMap *columns, Inequality *inequality)
{
    return condition->kind == EXPR_NOT_EQUAL && take_apart(condition, columns, inequality);
}

Expr *as_of_neighbour(Arena *arena, Node *window, Expr *value, int64_t distance)
{
    WindowCall call = {.kind = WINDOW_LEAD,
                       .result = column_new(arena, "neighbour", value->type),
                       .place = value->place};
    ARRAY_PUSH(arena, call.args, value);
    ARRAY_PUSH(arena, call.args, expr_integer(arena, distance));
    ARRAY_PUSH(arena, call.args, expr_null(arena, value->type));
    ARRAY_PUSH(arena, window->windows, call);
    return expr_inherit(expr_column(arena, call.result), value);
}

Expr *as_of_neighbour_meets(Arena *arena, Node *window, Inequality inequality, int64_t distance)
{
    return rewrite_with_arg(arena, inequality.comparison, inequality.side,
                            as_of_neighbour(arena, window, inequality.value, distance));
}

Expr *as_of_fails(Arena *arena, Inequality inequality, Expr *value)
{
    Expr *meets = rewrite_with_arg(arena, inequality.comparison, inequality.side, value);
    Expr *either[] = {rewrite_is_null(arena, value), rewrite_not(arena, meets)};
    return rewrite_connect(arena, EXPR_OR, (ExprList){either, 2});
}

Expr *as_of_neighbour_fails(Arena *arena, Node *window, Inequality inequality, int64_t distance)
{
    return as_of_fails(arena, inequality,
                       as_of_neighbour(arena, window, inequality.value, distance));
}
