/* A block is what was carried over, plus fresh bytes, up to the end of the last whole record. */
#include "engine/csv/blocks.h"

#include <string.h>

static size_t without_blank_lines(const CsvBlocks *blocks, const char *bytes, size_t length)
{
    char delimiter = blocks->dialect->syntax.delimiter;
    while (length && (csv_is_blank(bytes[length - 1]) || bytes[length - 1] == '\n' ||
                      bytes[length - 1] == delimiter))
        length--;
    return length;
}

/* Brings the block's length up to `wanted`, or ends its last line. */
static bool fill(CsvBlocks *blocks, CsvBlock *block, size_t wanted, bool *last, GError **error)
{
    block->buffer.length = block->length ? CSV_PADDING + block->length : 0;
    if (!buffer_reserve(&block->buffer, CSV_PADDING + wanted + CSV_PADDING, error)) {
        if (block->length) {
            g_prefix_error(error,
                           "%s:%" G_GINT64_FORMAT ": a row is longer than %zu KiB, or a quote is "
                           "never closed: ",
                           blocks->source->label, block->line, block->length >> 10);
        }
        return false;
    }
    memset(block->buffer.bytes, 0, CSV_PADDING);
    block->bytes = block->buffer.bytes + CSV_PADDING;
    if (blocks->carry.length) {
        memcpy(block->bytes, blocks->carry.bytes, blocks->carry.length);
        block->length = blocks->carry.length;
        blocks->carry.length = 0;
    }
    int64_t got =
        csv_input_read(blocks->input, block->bytes + block->length, wanted - block->length, error);
    if (got < 0)
        return false;
    block->length += (size_t)got;
    *last = block->length < wanted;
    if (*last && block->length && block->bytes[block->length - 1] != '\n')
        block->bytes[block->length++] = '\n';
    memset(block->bytes + block->length, 0, CSV_PADDING);
    return true;
}

/* How much of the block may be handed out. What a CR is depends on the bytes after it; and blank
 * lines in a table of one column are rows only if a value follows. */
static size_t settled_length(const CsvBlocks *blocks, const CsvBlock *block, bool last)
{
    if (last)
        return block->length;
    return blocks->dialect->width == 1 ? without_blank_lines(blocks, block->bytes, block->length)
                                       : block->length - CSV_LOOKAHEAD;
}

bool csv_blocks_next(CsvBlocks *blocks, CsvBlock *block, GError **error)
{
    block->length = 0;
    block->offset = blocks->offset;
    block->line = blocks->dialect->first_line + blocks->lines;
    if (blocks->ended)
        return true;
    size_t wanted = MAX(blocks->block_size, blocks->carry.length + blocks->block_size / 2);
    CsvExtent extent;
    for (bool last;; wanted = MIN(wanted * 2, CSV_MAX_ROW_BYTES + blocks->block_size)) {
        if (!fill(blocks, block, wanted, &last, error))
            return false;
        Text text = {block->bytes, (int64_t)settled_length(blocks, block, last)};
        extent = csv_scan_extent(&blocks->dialect->syntax, text);
        blocks->ended = last && extent.length == block->length;
        if (extent.length || blocks->ended)
            break;
        if (last)
            return csv_fail(blocks->source, block->line, error, "a quote is never closed: %s",
                            csv_excerpt(text).text);
        if (wanted > CSV_MAX_ROW_BYTES)
            return csv_fail(blocks->source, block->line, error,
                            "a row is longer than the limit of %d MiB, or a quote is never "
                            "closed: %s",
                            CSV_MAX_ROW_BYTES >> 20, csv_excerpt(text).text);
    }
    size_t rest = block->length - extent.length;
    block->length = extent.length;
    block->values_end =
        blocks->ended ? without_blank_lines(blocks, block->bytes, block->length) : block->length;
    blocks->offset += (int64_t)extent.length;
    blocks->lines += extent.lines;
    return buffer_append(&blocks->carry, block->bytes + extent.length, rest, error);
}
