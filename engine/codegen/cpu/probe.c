/* The stages of a hash join's probe. From stage to stage, the probe's stream holds the keys' hash,
 * then the head of the hash chain, then the matching row. */
#include "engine/codegen/cpu/cpu.h"
#include "engine/runtime/host/selection_simd.h"

static const JoinIndex *index_of(const Emitter *e, const Operator *probe)
{
    return &e->spec->views[probe->table->id].index;
}

static Ir null_row(Emitter *e, const Operator *probe)
{
    return ir_integer_argument(e, (intptr_t)index_of(e, probe)->null_row);
}

typedef struct {
    Ir word; /* the address of its RankWord */
    Ir bits, bit, present;
    Ir offset, outside; /* in the bitmap, and whether it is beyond that or NULL */
} RankedKey;

static RankedKey emit_ranked_key(Emitter *e, const Operator *probe)
{
    const JoinIndex *index = index_of(e, probe);
    const PhysicalExpr *pexpr = probe->keys.items[index->bitmap_key];
    Operand key = emit_expr(e, pexpr);
    int width = emit_bits(e, pexpr->ptype.range);
    Ir span = ir_integer_argument(e, (int64_t)index->key_span);
    Ir offset = ir_op(e, LLVMSub, ir_resize(e, key.value, width),
                      ir_resize(e, ir_integer_argument(e, index->min_key), width));
    Ir outside =
        ir_either(e, ir_compare(e, LLVMIntUGE, offset, ir_resize(e, span, width)), key.null);
    offset = ir_select(e, outside, span, ir_resize(e, offset, 64));

    RankedKey ranked = {.word =
                            ir_element(e, ir_pointer_argument(e, index->words, 0),
                                       ir_op(e, LLVMLShr, offset, ir_i64(e, 5)), sizeof(RankWord))};
    ranked.offset = offset;
    ranked.outside = outside;
    ranked.bits = ir_load(e, IR_I32, ranked.word, offsetof(RankWord, bits));
    ranked.bit = ir_op(e, LLVMAnd, ir_resize(e, offset, 32), ir_constant(e, 32, 31));
    ranked.present = ir_resize(e, ir_op(e, LLVMLShr, ranked.bits, ranked.bit), 1);
    return ranked;
}

void emit_member(Emitter *e, const StageLoop *stage)
{
    const Operator *probe = stage->plan->op;
    Ir present = emit_ranked_key(e, probe).present;
    stage_emit(e, stage, probe->kind == OPERATOR_ANTI ? ir_not(e, present) : present);
}

bool has_ready_member(const KernelSpec *spec, const Operator *probe)
{
    const JoinIndex *index = &spec->views[probe->table->id].index;
    const PhysicalExpr *key = probe->keys.items[index->bitmap_key];
    return selection_pays() && key->kind == PEXPR_CHUNK && spec->pipeline->table &&
           key->ptype.width <= 4 && key_filter_can_hold(index);
}

bool emit_ready_member(Emitter *e, const StagePlan *plan, bool is_first)
{
    const JoinIndex *index = index_of(e, plan->op);
    const PhysicalExpr *key = plan->op->keys.items[index->bitmap_key];
    if (!has_ready_member(e->spec, plan->op) || plan->streams_out > 1)
        return false;
    KeyFilter *filter = ARENA_NEW(e->kernel_arena, KeyFilter);
    *filter = (KeyFilter){.words = index->words,
                          .min_key = (int32_t)index->min_key,
                          .key_span = (uint32_t)index->key_span,
                          .width = key->ptype.width,
                          .has_indexes = !is_first,
                          .keeps_absent = plan->op->kind == OPERATOR_ANTI};
    emit_ready_stage(e, (const void *)SIMD_AT(simd_best_level(), select_by_keys), filter, key);
    return true;
}

/* Loaded at run time, since these fields change from block to block of a blockwise join. */
#define INDEX(e, probe, type, member)                                                              \
    ir_load_early(e, type, ir_pointer_argument(e, index_of(e, probe), 0),                          \
                  offsetof(JoinIndex, member))

static Ir directory_entry(Emitter *e, const Operator *probe, Ir index)
{
    return ir_element(e, INDEX(e, probe, IR_POINTER, directory), index, sizeof(uint64_t));
}

static Ir hashed_entry(Emitter *e, const Operator *probe, Ir hash)
{
    return directory_entry(e, probe, ir_op(e, LLVMLShr, hash, INDEX(e, probe, IR_I64, shift)));
}

void emit_probe_hash(Emitter *e, const StageLoop *stage)
{
    const Operator *probe = stage->plan->op;
    e->streams[probe->stream] = emit_hash(e, probe->keys);
    ir_prefetch(e, hashed_entry(e, probe, e->streams[probe->stream]));
    stage_emit(e, stage, NULL);
}

static Ir ranked_head(Emitter *e, const Operator *probe, Ir *found)
{
    RankedKey key = emit_ranked_key(e, probe);
    const JoinIndex *index = index_of(e, probe);
    if (index->unique && index->density == 1) { /* every key is present, so its rank is known */
        *found = ir_not(e, key.outside);
        return ir_load(e, IR_I64, directory_entry(e, probe, key.offset), 0);
    }
    Ir below = ir_not(e, ir_op(e, LLVMShl, ir_constant(e, 32, -1), key.bit));
    Ir earlier = ir_op(e, LLVMAnd, key.bits, below);
    Ir rank = ir_op(e, LLVMAdd, ir_load(e, IR_I32, key.word, offsetof(RankWord, rank)),
                    ir_call(e, "llvm.ctpop.i32", IR_I32, 1, &earlier));
    *found = key.present;
    return ir_load(e, IR_I64, directory_entry(e, probe, ir_resize(e, rank, 64)), 0);
}

static Ir hashed_head(Emitter *e, const StagePlan *plan, Ir *found)
{
    const Operator *probe = plan->op;
    Ir hash = plan->hashed ? e->streams[probe->stream] : emit_hash(e, probe->keys);
    Ir entry = ir_load(e, IR_I64, hashed_entry(e, probe, hash), 0);
    /* Must agree with join_tag. */
    Ir tag = ir_op(e, LLVMAnd, ir_op(e, LLVMLShr, hash, ir_i64(e, 1)), ir_i64(e, 15));
    Ir tagged = ir_op(e, LLVMLShr, entry, ir_op(e, LLVMAdd, tag, ir_i64(e, POINTER_BITS)));
    *found = ir_op(e, LLVMAnd, ir_resize(e, tagged, 1), emit_expr(e, probe->keys_usable).value);
    return ir_op(e, LLVMAnd, entry, ir_i64(e, (INT64_C(1) << POINTER_BITS) - 1));
}

void emit_lookup_chain(Emitter *e, const StageLoop *stage)
{
    const StagePlan *plan = stage->plan;
    const Operator *probe = plan->op;
    Ir found;
    Ir head =
        index_of(e, probe)->ranked ? ranked_head(e, probe, &found) : hashed_head(e, plan, &found);
    bool drops = operator_drops_unmatched(probe);
    if (!drops)
        head = ir_select(e, found, head, plan->settles ? null_row(e, probe) : ir_i64(e, 0));
    if (plan->streams_out >> probe->stream & 1)
        ir_prefetch(e, ir_to_pointer(e, head));
    e->streams[probe->stream] = head;
    stage_emit(e, stage, drops ? found : NULL);
}

/* Marks a build row as matched. The race is benign: all threads store 1. If the keys alone decide a
 * match, a flag that is already set means that another probe is marking all rows with that key. */
static void set_flag(Emitter *e, const Operator *probe, Ir row, Block done)
{
    Ir flag = ir_offset(e, row, probe->table->flag->field.offset);
    Ir seen = ir_atomic_load(e, IR_I8, flag);
    if (probe->kind == OPERATOR_FLAG && !probe->conditions.count)
        ir_goto_if(e, ir_not(e, ir_is_zero(e, seen)), done);
    Branch unset = ir_if(e, ir_is_zero(e, seen));
    ir_atomic_store(e, ir_constant(e, 8, 1), flag);
    ir_end_if(e, unset);
}

static bool stops_at_first_match(const Operator *probe)
{
    return probe->kind == OPERATOR_SEMI || probe->kind == OPERATOR_ANTI ||
           probe->kind == OPERATOR_MARK;
}

/* Where a probe tuple of a blockwise join records that it has matched; NULL if that is not
 * needed. */
static Ir blockwise_flag(Emitter *e, const Operator *probe)
{
    const Slot *flag = probe->is_blockwise ? e->spec->pipeline->source->flag : NULL;
    return flag ? ir_offset(e, emit_stream_row(e, 0), flag->field.offset) : NULL;
}

static void on_match(Emitter *e, const StageLoop *stage, Ir matched, Block done)
{
    const Operator *probe = stage->plan->op;
    if (probe->table->flag)
        set_flag(e, probe, emit_stream_row(e, probe->stream), done);
    if (probe->kind == OPERATOR_SINGLE)
        emit_fail_if(e, ir_not(e, ir_is_zero(e, ir_get(e, matched))), probe->node->place,
                     "more than one row returned by a subquery used as a value");
    ir_store(e, ir_i64(e, 1), matched, 0);
    Ir flag = blockwise_flag(e, probe);
    if (flag)
        ir_store(e, ir_constant(e, 8, 1), flag, 0);
    if (probe->kind != OPERATOR_ANTI && probe->kind != OPERATOR_FLAG)
        stage_emit(e, stage, NULL);
    if (stops_at_first_match(probe))
        ir_goto(e, done);
}

static Ir first_candidate(Emitter *e, const Operator *probe, Ir matched)
{
    Ir head = e->streams[probe->stream], flag = blockwise_flag(e, probe);
    if (!flag)
        return head;
    Ir earlier = ir_resize(e, ir_load(e, IR_I8, flag, 0), 64);
    ir_store(e, earlier, matched, 0);
    return stops_at_first_match(probe) ? ir_select(e, ir_is_zero(e, earlier), head, ir_i64(e, 0))
                                       : head;
}

/* Loop-invariant code motion for a nested-loop join: computes the costly parts that do not read the
 * build row once per tuple. Text is left alone, since it may live in the scratch buffer. */
static void hoist(Emitter *e, const Operator *probe, const PhysicalExpr *pexpr)
{
    enum { MAX_SIZE = 200 };
    if (pexpr->size > MAX_SIZE || pexpr_is_loop(pexpr))
        return;
    if (pexpr->streams >> probe->stream & 1) {
        ARRAY_EACH (arg, pexpr->args)
            hoist(e, probe, *arg);
    } else if (pexpr->costly && !pexpr->can_fail && !ptype_is_plain_text(&pexpr->ptype)) {
        emit_expr_alone(e, pexpr);
    }
}

/* Tests the conditions that do not read the build row once for the tuple, and not for each
 * candidate. Returns the first candidate, or 0 if those rule out all. The other conditions go to
 * `*rest`. */
static Ir test_tuple_alone(Emitter *e, const StagePlan *plan, Ir head, PhysicalExprList *rest)
{
    PhysicalExprList alone = {0};
    ARRAY_EACH (condition, plan->conditions) {
        if ((*condition)->streams >> plan->op->stream & 1 || (*condition)->can_fail)
            ARRAY_PUSH(e->arena, *rest, *condition);
        else
            ARRAY_PUSH(e->arena, alone, *condition);
    }
    if (!alone.count)
        return head;
    int known = e->trail_length;
    Ir may_match = emit_conditions(e, alone);
    ir_forget(e, known); /* text in the scratch buffer does not outlast the first candidate */
    return ir_select(e, may_match, head, ir_i64(e, 0));
}

/* Goes to `skip` unless the subtree of the RangeNode in the probe's stream may hold a match. The
 * stream then holds the node's own row. */
static void enter_subtree(Emitter *e, const Operator *probe, Block skip)
{
    Ir node = emit_stream_row(e, probe->stream);
    ir_goto_if(e, ir_not(e, emit_conditions(e, probe->range_tests)), skip);
    e->streams[probe->stream] = ir_load(e, IR_I64, node, offsetof(RangeNode, row));
    PhysicalExprList keys_match = {(PhysicalExpr **)&probe->keys_match, 1};
    ir_goto_if(e, ir_not(e, emit_conditions(e, keys_match)), skip);
}

/* Moves `chain` along the link at `offset` in the candidate, and walks on unless that is 0. */
static void follow_link(Emitter *e, Ir chain, int64_t offset, Block walk, Block done)
{
    Ir next = ir_load(e, IR_I64, ir_to_pointer(e, ir_get(e, chain)), offset);
    ir_store(e, next, chain, 0);
    ir_branch(e, ir_is_zero(e, next), done, walk);
}

/* The stage before has prefetched the heads of the chains, but not their text. */
static void prefetch_later_keys(Emitter *e, const StageLoop *stage)
{
    enum { AHEAD = 8 };
    const Operator *probe = stage->plan->op;
    Ir later = ir_op(e, LLVMAdd, stage->loop.index, ir_i64(e, AHEAD));
    Ir exists =
        ir_compare(e, LLVMIntSLT, later, ir_load(e, IR_I64, stage->in, offsetof(Batch, count)));
    Ir head = ir_select(e, exists, stage_peek(e, stage, probe->stream, AHEAD), ir_i64(e, 0));
    emit_prefetch_texts(e, head, probe->table->keys);
}

/* Walks the hash chain, or the tree of a range join. `chain` is 0 between tuples, so a call that
 * finds it set resumes the walk. Output room is checked at every candidate, which also covers the
 * one tuple of an unmatched probe. */
void emit_match(Emitter *e, const StageLoop *stage)
{
    const Operator *probe = stage->plan->op;
    const JoinIndex *index = index_of(e, probe);
    ARRAY_EACH (condition, stage->plan->conditions)
        if (!probe->keys.count || index->has_trees)
            hoist(e, probe, *condition);
    if (stage->plan->prefetches)
        prefetch_later_keys(e, stage);
    Ir chain = stage_resumable(e, stage, offsetof(Batch, chain));
    Ir matched = stage_resumable(e, stage, offsetof(Batch, matched));
    PhysicalExprList conditions = {0};
    if (!index->ranked && !index->has_trees)
        ARRAY_PUSH(e->arena, conditions, probe->keys_match);
    Ir first = test_tuple_alone(e, stage->plan, first_candidate(e, probe, matched), &conditions);
    Ir resumed = ir_get(e, chain);
    ir_store(e, ir_select(e, ir_is_zero(e, resumed), first, resumed), chain, 0);

    Block walk = ir_block(e, "walk"), done = ir_block(e, "walked");
    Block skip = index->has_trees ? ir_block(e, "skip") : NULL;
    ir_goto(e, walk);
    ir_at(e, walk);
    stage_pause_if_due(e, stage);
    e->streams[probe->stream] = ir_get(e, chain);
    ir_goto_if(e, ir_is_zero(e, e->streams[probe->stream]), done);
    ir_tuple(e);
    if (skip)
        enter_subtree(e, probe, skip);
    Branch matches = ir_if(e, emit_conditions(e, conditions));
    on_match(e, stage, matched, done);
    ir_end_if(e, matches);
    follow_link(e, chain, offsetof(RangeNode, next), walk, done);
    if (skip) {
        ir_at(e, skip);
        follow_link(e, chain, offsetof(RangeNode, skip), walk, done);
    }

    ir_at(e, done);
    if (!operator_drops_unmatched(probe)) {
        Ir more_blocks =
            probe->is_blockwise ? ir_is_zero(e, INDEX(e, probe, IR_I64, is_last)) : NULL;
        Branch unmatched = ir_if(e, ir_unless(e, ir_is_zero(e, ir_get(e, matched)), more_blocks));
        e->streams[probe->stream] = null_row(e, probe);
        stage_emit(e, stage, NULL);
        ir_end_if(e, unmatched);
    }
    ir_store(e, ir_i64(e, 0), chain, 0);
    ir_store(e, ir_i64(e, 0), matched, 0);
}
