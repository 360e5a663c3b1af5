/* Lowers the nodes that put rows in order: sorts, top-k and windows. */
#include "engine/plan/lower.h"

static Slot *store_live(Lowering *lowering, Step *step, Term *term)
{
    Slot *slot = step_store(lowering, step, term);
    slot->live = true;
    return slot;
}

static Slot *store_expr(Lowering *lowering, Step *step, const Expr *expr)
{
    return store_live(lowering, step, lower_expr(lowering, step->pipelines.items[0], expr));
}

static void add_order(Lowering *lowering, Step *step, SortKeyList keys)
{
    ARRAY_EACH (key, keys)
        ARRAY_PUSH(
            lowering->arena, step->order,
            (OrderKey){store_expr(lowering, step, key->expr), key->descending, key->nulls_first});
}

/* A top-k turns away rows whose first key is behind that of the last row it would keep. Its lanes
 * prune as they go, so ties are settled by position, as a full sort would settle them. */
static void add_cutoff(Lowering *lowering, Step *step, const SortKey *first)
{
    Terms *terms = lowering->terms;
    Pipeline *pipeline = step->pipelines.items[0];
    Term *cutoff = term_slot(terms, STREAM_CUTOFF, step->order.items[0].slot, true);
    Term *behind = term_compare(terms, first->descending ? TERM_LESS : TERM_GREATER,
                                lower_expr(lowering, pipeline, first->expr), cutoff);
    Term *known_behind = term_coalesce(terms, 2, (Term *[]){behind, term_boolean(terms, false)});
    pipeline_filter(lowering, pipeline, term_not(terms, known_behind), NULL);
    ARRAY_PUSH(lowering->arena, step->order,
               (OrderKey){.slot = store_live(lowering, step, term_position(terms))});
}

Pipeline *lower_sort(Lowering *lowering, const Node *node, const Node *limit)
{
    const Node *input = node->inputs.items[0];
    Step *step = step_new(lowering, STEP_SORT, node, lower_node(lowering, input));
    add_order(lowering, step, node->order);
    if (limit && limit->limit >= 0 && node->order.count)
        add_cutoff(lowering, step, node->order.items);
    step_carry(lowering, step, node_columns(lowering->arena, input), 0, false);
    step_close(lowering, step);
    return pipeline_from(lowering, step);
}

/* Lowers the call twice: the first set of states receives each row's own, and the result is read
 * from the second, which receives its frame's. */
static Term *add_frame_aggregate(Lowering *lowering, Step *step, WindowTask *task)
{
    const WindowCall *window = task->call;
    AggregateCall call = {.kind = window->aggregate,
                          .args = window->args,
                          .result = window->result,
                          .place = window->place};
    lower_aggregate_call(lowering, step, &call, &task->states, true);
    ARRAY_EACH (state, task->states)
        for (int i = 0; i < state->count; i++)
            ARRAY_PUSH(lowering->arena, step->pipelines.items[0]->assignments,
                       (Assignment){state->slots[i], state->inputs[i]});
    return lower_aggregate_call(lowering, step, &call, &task->frame_states, true);
}

/* lead, nth_value and last_value copy one of their arguments from some row. */
static Form add_arguments(Lowering *lowering, Step *step, WindowTask *task)
{
    const WindowCall *call = task->call;
    TermList args = {0};
    ARRAY_EACH (arg, call->args)
        ARRAY_PUSH(lowering->arena, args, lower_expr(lowering, step->pipelines.items[0], *arg));
    Form form = form_of(call->result->type, (Range){0, MAX(step->pipelines.items[0]->max_rows, 1)},
                        call->kind == WINDOW_NTILE);
    if (call->kind >= WINDOW_LEAD) {
        const Term *other = args.items[call->kind == WINDOW_LEAD ? 2 : 0];
        form = form_union(args.items[0]->form, other->form);
        form = form_of(call->result->type, form.range, true); /* never coded */
    }
    ARRAY_EACH (arg, args)
        ARRAY_PUSH(lowering->arena, task->args, store_live(lowering, step, *arg));
    return form;
}

static Term *add_window(Lowering *lowering, Step *step, const WindowCall *call)
{
    WindowTask task = {.call = call};
    Term *result;
    if (call->start.kind == BOUND_VALUE)
        task.start = store_expr(lowering, step, call->start.value);
    if (call->end.kind == BOUND_VALUE)
        task.end = store_expr(lowering, step, call->end.value);
    if (call->kind == WINDOW_AGGREGATE) {
        result = add_frame_aggregate(lowering, step, &task);
    } else {
        task.result = step_add_slot(lowering, step, add_arguments(lowering, step, &task));
        task.result->live = true;
        result = term_slot(lowering->terms, 0, task.result, false);
    }
    ARRAY_PUSH(lowering->arena, step->windows, task);
    return result;
}

Pipeline *lower_window(Lowering *lowering, const Node *node)
{
    const Node *input = node->inputs.items[0];
    Step *step = step_new(lowering, STEP_WINDOW, node, lower_node(lowering, input));
    ARRAY_EACH (key, node->exprs)
        ARRAY_PUSH(lowering->arena, step->order,
                   (OrderKey){.slot = store_expr(lowering, step, *key)});
    step->partition_count = node->exprs.count;
    add_order(lowering, step, node->order);
    ARRAY_EACH (call, node->windows)
        lower_bind(lowering, call->result, add_window(lowering, step, call));
    step_carry(lowering, step, node_columns(lowering->arena, input), 0, false);
    step_close(lowering, step);
    return pipeline_from(lowering, step);
}
