/* Assembles lists, maps and variants from their leaves (Dremel's record assembly), as arrays or as
 * json.
 *
 * It descends the column's layout once for each row. A node's first leaf tells, by its levels,
 * whether the node is NULL or empty and whether a list goes on. A node that is NULL or empty has
 * one entry in each of its leaves. Every entry's levels are checked against the place where it is
 * taken, so leaves that disagree are an error, and never a wrong value. */
#pragma once

#include "engine/formats/parquet/fetch.h"
#include "engine/formats/parquet/variant.h"

typedef struct {
    LeafCursor cursor;
    LeafBatch batch;
    int entry, value; /* the next, in the batch */
    int64_t batches;  /* read so far */
} LeafStream;

typedef struct {
    Reference reference;
    LeafStream *leaves;
    Type type;       /* of the table's column */
    Type own_type;   /* of the file's */
    Buffer rows;     /* the bytes of those that the sink has not had yet */
    Buffer elements; /* an array that is yet to be converted to `type` */
    Text metadata;   /* of the variant in hand */
    ScalarBuffers scratch;
    GError **error;
} Assembler;

static inline LeafStream *leaf_of(const Assembler *assembler, const LayoutNode *node)
{
    return &assembler->leaves[node->first_leaf - assembler->reference.root->first_leaf];
}

/* Makes the leaf's next entry available, if it has one. */
static inline bool refill(Assembler *assembler, LeafStream *leaf)
{
    if (leaf->entry < leaf->batch.count)
        return true;
    leaf->entry = leaf->value = 0;
    leaf->batches++;
    return cursor_read(&leaf->cursor, FETCH_BATCH_ROWS, &leaf->batch, assembler->error);
}

/* The repetition level of the next entry; 0 at the end. */
static inline uint32_t next_repetition(const LeafStream *leaf)
{
    return leaf->batch.repetitions ? leaf->batch.repetitions[leaf->entry] : 0;
}

static inline uint32_t next_definition(const LeafStream *leaf)
{
    return leaf->batch.definitions ? leaf->batch.definitions[leaf->entry]
                                   : leaf->cursor.leaf->defined;
}

/* What the parent of a node requires of the levels of the node's first entries. */
typedef struct {
    uint32_t repetition, least_definition;
} Expected;

static inline bool fail_nesting(const Assembler *assembler)
{
    return fail_damaged(assembler->error, "the levels of its nested values contradict each other");
}

static inline bool expect_entry(Assembler *assembler, LeafStream *leaf, Expected expected)
{
    if (!refill(assembler, leaf))
        return false;
    if (leaf->batch.count == 0)
        return fail_row_count(assembler->error);
    return (next_repetition(leaf) == expected.repetition &&
            next_definition(leaf) >= expected.least_definition) ||
           fail_nesting(assembler);
}

/* Passes a node that is NULL or empty. */
static inline bool skip_node(Assembler *assembler, const LayoutNode *node, Expected expected)
{
    LeafStream *first = leaf_of(assembler, node);
    uint32_t definition = next_definition(first);
    for (LeafStream *leaf = first; leaf < first + node->leaf_count; leaf++) {
        if (!expect_entry(assembler, leaf, expected))
            return false;
        if (next_definition(leaf) != definition)
            return fail_nesting(assembler);
        leaf->entry++;
    }
    return true;
}

/* ---- Output. A ByteSink only counts once it is full, so what does not fit is written again. */

static inline bool make_room(const Assembler *assembler, Buffer *buffer, int64_t size)
{
    size_t needed = buffer->length + (size_t)size;
    if (needed > VALUE_MAX_BYTES)
        return fail_long_value(assembler->error);
    return needed + CELL_PADDING <= buffer->capacity ||
           buffer_reserve(buffer, needed + CELL_PADDING, assembler->error);
}

static inline ByteSink room_in(const Buffer *buffer)
{
    return (ByteSink){buffer->bytes + buffer->length,
                      (int64_t)(buffer->capacity - buffer->length - CELL_PADDING), 0};
}

/* Appends the value of a node to `rows`. */
bool assemble_json(Assembler *assembler, const LayoutNode *node, Expected expected);
