/* Reads the blocks back, and adds their texts to one set: first for each slice of the row groups,
 * side by side, and then for the slices' results. */
#include "engine/store/segment/merge.h"

#include "engine/store/segment/workers.h"

typedef struct {
    const Loader *loader;
    const Segment *segment;
    Stripes *stripes;
    int64_t slices;
    ColumnBlock *of_slices; /* column by column */
} Merging;

/* `count` blocks, `stride` bytes apart. */
typedef struct {
    const ColumnBlock *first;
    size_t stride;
    int64_t count;
} BlockRun;

static const ColumnBlock *block_at(BlockRun run, int64_t index)
{
    return (const ColumnBlock *)((const char *)run.first + (size_t)index * run.stride);
}

/* A BLOCK_PLAIN in the run makes `merged` one too. */
static bool merge_run(const Merging *merging, BlockRun run, int worker, ColumnBlock *merged,
                      GError **error)
{
    BlockEncoder *encoder = &merging->loader->workers[worker].encoder;
    SegmentFile *files = merging->stripes->files;
    int64_t coded = 0, entries = 0, bytes = 0;
    for (int64_t index = 0; index < run.count; index++) {
        const ColumnBlock *block = block_at(run, index);
        if (block->kind == BLOCK_PLAIN) {
            merged->kind = BLOCK_PLAIN;
            return true;
        }
        if (block->kind == BLOCK_CODED) {
            *merged = *block;
            coded++;
            entries += block->entries;
            bytes += block->size;
        }
    }
    if (coded <= 1)
        return true;

    Buffer *out = &encoder->out;
    out->length = 0;
    merged->kind = BLOCK_PLAIN; /* unless all the texts turn out to fit */
    if (!text_set_start(&encoder->set, entries, bytes, error))
        return false;
    for (int64_t index = 0; index < run.count; index++) {
        const ColumnBlock *block = block_at(run, index);
        if (block->kind != BLOCK_CODED)
            continue;
        if (!job_continues(merging->loader->job, error) ||
            !buffer_reserve(out, block->size + TEXT_PADDING, error) ||
            !segment_read_block(&files[block->file], block, out->bytes, error))
            return false;
        if (!column_block_add_texts(block, out->bytes, &encoder->set))
            return true;
    }
    return block_encode_set(encoder, merged, error) &&
           (merged->offset = segment_append(files, out->bytes, out->length, error)) >= 0;
}

static bool slice_task(void *context, int64_t index, int worker, GError **error)
{
    const Merging *merging = context;
    const Segment *segment = merging->segment;
    int column = (int)(index / merging->slices);
    const SegmentColumn *stored = segment_column(segment, column);
    int64_t slice = index % merging->slices, groups = segment->head.row_group_count;
    int64_t first = groups * slice / merging->slices, end = groups * (slice + 1) / merging->slices;
    /* Arrays and json are stored as text is, but get no dictionary. */
    if (stored->dictionary.kind == BLOCK_PLAIN || stored->misread & 1U << CANDIDATE_TEXT) {
        merging->of_slices[index].kind = BLOCK_PLAIN;
        return true;
    }
    return first == end || merge_run(merging,
                                     (BlockRun){&segment_row_group(segment, first)->blocks[column],
                                                segment_row_group_size(segment), end - first},
                                     worker, &merging->of_slices[index], error);
}

static bool column_task(void *context, int64_t index, int worker, GError **error)
{
    const Merging *merging = context;
    BlockRun run = {merging->of_slices + index * merging->slices, sizeof(ColumnBlock),
                    merging->slices};
    return merge_run(merging, run, worker,
                     &segment_column(merging->segment, (int)index)->dictionary, error);
}

bool merge_dictionaries(const Loader *loader, int worker, const Segment *segment, Stripes *stripes,
                        GError **error)
{
    enum { LEAST_SLICE_ROW_GROUPS = 32 };
    int columns = segment_column_count(segment);
    int64_t slices = CLAMP(segment->head.row_group_count / LEAST_SLICE_ROW_GROUPS, 1,
                           worker == LOAD_ON_ALL_WORKERS ? job_workers(loader->job) : 1);
    g_auto(Buffer) of_slices = {.account = loader->job->account};
    Merging merging = {
        loader, segment, stripes, slices,
        buffer_extend(&of_slices, (size_t)(columns * slices) * sizeof(ColumnBlock), error)};
    return merging.of_slices &&
           load_tasks_run(loader, worker, columns * slices, slice_task, &merging, error) &&
           load_tasks_run(loader, worker, columns, column_task, &merging, error);
}
