/* Prepares the join tables of a pipeline, and runs a Grace hash join for any that does not fit.
 *
 * The pipeline is cut before that probe. The tuples so far are partitioned like the table, and the
 * rest of the pipeline runs over one partition at a time. A partition that is too large is split
 * recursively. One that cannot be split, because of a hot key or because the join has no key, is
 * joined as a block nested loop: all its tuples probe each block of the table in turn. */
#include "engine/exec/join/join.h"

#include "spill/partition.h"

bool exec_build(Execution *execution, const Step *step, GError **error)
{
    bool large = step->keys.count && exec_looks_large(execution, step);
    return exec_partitioned(execution, step, large ? execution->request.budget.partitions : 1,
                            (Sink){0}, error);
}

static size_t size_in_memory(const RowSet *rows)
{
    return rows->resident_bytes + rows->spilled_bytes;
}

static bool add_null_row(Execution *execution, const Step *table, RowSet *owner, GError **error)
{
    JoinIndex *index = &view_of(execution, table)->index;
    *index = (JoinIndex){.null_row = row_of_nulls(owner, table, error),
                         .has_trees = table->range_summaries.count > 0};
    return index->null_row;
}

/* Indexes the table if it fits. `held` is the part of the allowance that earlier tables use. */
static bool load_table(Execution *execution, const Operator *probe, size_t *held, bool *loaded,
                       GError **error)
{
    const Step *table = probe->table;
    StepResult *result = result_of(execution, table);
    StepView *view = view_of(execution, table);
    *loaded = result->index.resident_bytes;
    if (*loaded)
        return true;
    size_t bytes = size_in_memory(&result->rows) + join_index_bytes(table, view->row_count, true);
    for (int i = 0; i < result->part_count; i++)
        bytes += size_in_memory(&result->parts[i]);
    if (!exec_make_room(execution, &result->grant, bytes + *held, NULL, loaded, error))
        return false;
    *loaded |= view->row_count == 0;
    if (!*loaded)
        return result_spill(execution, table, error);
    *held = MIN(*held + bytes, execution->request.budget.allowance);
    result_flatten(execution, table);
    if (!rowset_restore(&result->rows, error) ||
        !add_null_row(execution, table, &result->index, error) ||
        !join_index(execution, table, &result->rows, true, &result->index, &view->index, error))
        return false;
    profile_of(execution, table)->remark = view->index.ranked ? "indexed by rank" : NULL;
    if (!chains_gain_from_packing(probe, &result->rows, &view->index) ||
        !grant_cover(&result->grant, bytes + result->rows.resident_bytes))
        return true;
    profile_of(execution, table)->remark = "packed by key";
    return chains_pack(execution, &view->index, &result->index, error);
}

/* Whether a spilled join must restore the order that an in-memory probe keeps. Users rely on it if
 * the input was sorted, or if the join comes from a subquery. */
static bool must_keep_order(const Run *run, const Operator *probe)
{
    const Step *step = run->step, *source = run->pipeline->source;
    if (step->kind != STEP_OUTPUT && step->kind != STEP_COLLECT && !step->in_order)
        return false;
    if (source && source->kind == STEP_SORT)
        return true;
    for (const Operator *op = run->pipeline->operators.items; op <= probe; op++)
        if (op->table && (!op->node->is_subquery || op->is_blockwise))
            return false;
    return true;
}

static bool cut_at(Run *run, const Operator *probe, GError **error)
{
    Execution *execution = run->execution;
    const ExecRequest *request = &execution->request;
    const Pipeline *whole = run->pipeline;
    bool sorts = must_keep_order(run, probe);
    PipelineCut at = {run->step, whole, probe, execution->steps.count};
    run->pipeline =
        (sorts ? pipeline_cut_after : pipeline_cut_before)(request->arena, request->dag, at);
    const Step *staging = run->pipeline->source;
    result_add(execution, staging);
    profile_of(execution, probe->table)->remark = "spilled";
    int partitions = MAX(result_of(execution, probe->table)->part_count, 1);
    bool ok = sorts
                  ? exec_sort(execution, staging, error) && result_settle(execution, staging, error)
                  : exec_partitioned(execution, staging, partitions, (Sink){0}, error) &&
                        result_spill(execution, staging, error);
    if (whole->carried)
        result_clear(execution, whole->source);
    return ok;
}

bool joins_prepare(Run *run, GError **error)
{
    Execution *execution = run->execution;
    size_t held = 0;
    ARRAY_EACH (probe, run->pipeline->operators) {
        bool loaded = true;
        /* A blockwise probe's row of NULLs must live as long as the tuples that point to it. */
        if (probe->is_blockwise &&
            !add_null_row(execution, probe->table,
                          &result_of(execution, run->pipeline->source)->index, error))
            return false;
        if (probe->table && !probe->is_blockwise &&
            !load_table(execution, probe, &held, &loaded, error))
            return false;
        if (!loaded)
            return cut_at(run, probe, error) && joins_prepare(run, error);
    }
    return true;
}

static bool is_read_later(const Execution *execution, const Step *table)
{
    return table->flag || table->last_reader != execution->current;
}

void joins_release(Run *run)
{
    Execution *execution = run->execution;
    ARRAY_EACH (probe, run->pipeline->operators) {
        if (probe->table && !is_read_later(execution, probe->table))
            result_clear(execution, probe->table);
        else if (probe->table && probe->table->flag)
            rowset_clear(&result_of(execution, probe->table)->index);
    }
    if (run->pipeline->carried)
        result_clear(execution, run->pipeline->source);
}

typedef struct {
    Run *run;
    Execution *execution;
    const Step *table;
    Grant grant;
    bool keeps_rows;
} BlockwiseJoin;

static size_t block_bytes(const BlockwiseJoin *blockwise, const RowSet *rows)
{
    size_t hashes = blockwise->keeps_rows ? (size_t)rows->count * sizeof(uint64_t) : 0;
    return size_in_memory(rows) + join_index_bytes(blockwise->table, rows->count, false) + hashes;
}

/* Indexing overwrites the rows' hashes with links. This saves the hashes, or restores them. */
static void copy_hashes(const RowSet *rows, uint64_t *saved, bool back)
{
    for (int i = 0; i < rowset_span_count(rows); i++) {
        const Span *span = rowset_span(rows, i);
        uint8_t *row = rowset_rows(rows, span);
        for (int n = 0; n < span->count; n++, row += rows->shape.size, saved++) {
            if (back)
                *(uint64_t *)row = *saved;
            else
                *saved = *(const uint64_t *)row;
        }
    }
}

static bool keep_block(const BlockwiseJoin *blockwise, RowSet *block, uint64_t *hashes,
                       GError **error)
{
    StepResult *result = result_of(blockwise->execution, blockwise->table);
    uint64_t part = result->part_count ? (uint64_t)result->part_count - 1 : 0;
    copy_hashes(block, hashes, true);
    if (!rowset_spill(block, error))
        return false;
    part &= hashes[0] >> HASH_PARTITION_SHIFT;
    rowset_take(result->part_count ? &result->parts[part] : &result->rows, block);
    return true;
}

static bool probe_block(BlockwiseJoin *blockwise, RowSet *block, const RowSet *tuples, bool is_last,
                        GError **error)
{
    Run *run = blockwise->run;
    JoinIndex *index = &view_of(blockwise->execution, blockwise->table)->index;
    RowSet working = rowset_like(block);
    uint64_t *hashes = NULL;
    bool ok = rowset_restore(block, error);
    if (ok && blockwise->keeps_rows && block->count) {
        hashes = rowset_block(&working, (size_t)block->count * sizeof *hashes, error);
        ok = hashes;
        if (hashes)
            copy_hashes(block, hashes, false);
    }
    index->is_last = is_last;
    run->rewrites_source = !is_last && run->pipeline->source->flag;
    ok = ok &&
         join_index(blockwise->execution, blockwise->table, block, false, &working, index, error) &&
         run_rows(run, tuples, error) && (!hashes || keep_block(blockwise, block, hashes, error));
    rowset_clear(&working);
    return ok;
}

static bool probe_in_blocks(BlockwiseJoin *blockwise, Partition *partition, GError **error)
{
    size_t room = blockwise->execution->request.budget.allowance + blockwise->grant.bytes;
    bool ok = true;
    while (ok && partition->rows.count) {
        RowSet block = rowset_like(&partition->rows);
        do
            rowset_take_page(&block, &partition->rows);
        while (partition->rows.count &&
               block_bytes(blockwise, &block) + 2 * blockwise->execution->home.page_bytes <= room);
        ok = probe_block(blockwise, &block, &partition->companions, !partition->rows.count, error);
        rowset_clear(&block);
    }
    return ok;
}

static bool join_partition(BlockwiseJoin *blockwise, PartitionTree *tree, Partition *partition,
                           GError **error)
{
    const Operator *probe = blockwise->run->pipeline->operators.items;
    bool is_idle =
        !partition->companions.count || (!partition->rows.count && operator_drops_unmatched(probe));
    if (is_idle && !blockwise->keeps_rows)
        return true;
    bool fits;
    if (mem_shrink_wanted(blockwise->grant.account))
        grant_shrink(&blockwise->grant, 0);
    if (!exec_make_room(blockwise->execution, &blockwise->grant,
                        block_bytes(blockwise, &partition->rows), blockwise->run, &fits, error))
        return false;
    if (fits || !partition->rows.count)
        return probe_block(blockwise, &partition->rows, &partition->companions, true, error);
    bool ok = blockwise->table->keys.count && partition_can_split(tree, partition)
                  ? partition_split(tree, partition, error)
                  : probe_in_blocks(blockwise, partition, error);
    grant_shrink(&blockwise->grant, 0);
    return ok;
}

bool join_blockwise(Run *run, GError **error)
{
    Execution *execution = run->execution;
    const Step *table = run->pipeline->operators.items->table;
    StepResult *built = result_of(execution, table),
               *tuples = result_of(execution, run->pipeline->source);
    BlockwiseJoin blockwise = {
        run, execution, table, {execution->job->account, 0}, is_read_later(execution, table)};
    PartitionTree tree =
        partition_tree_new(built->part_count ? built->parts : &built->rows,
                           tuples->part_count ? tuples->parts : &tuples->rows,
                           MAX(built->part_count, 1), execution->request.config->partition_bits);
    bool ok = true;
    for (Partition partition; ok && partition_take(&tree, &partition);) {
        ok = join_partition(&blockwise, &tree, &partition, error);
        partition_clear(&partition);
    }
    partition_tree_clear(&tree);
    grant_shrink(&blockwise.grant, 0);
    if (table->flag)
        result_flatten(execution, table);
    return ok;
}
