/* Assembles the rows of a nested column, and a list of scalars as an array. */
#include "engine/formats/parquet/assembler.h"

#include "engine/types/array.h"
#include "engine/types/value_print.h"

enum { FLUSH_BYTES = 256 << 10, MAX_BATCH_BYTES = 1 << 20 };

/* ---- Arrays. */

/* `at` is a row of `values`, or -1 for NULL. */
static inline void put_element(ByteSink *sink, const ColumnValues *values, int64_t at)
{
    if (at < 0) {
        sink_put(sink, ARRAY_NULL_ITEM);
    } else if (values->wide) {
        array_put_exact(sink, values->wide[at]);
    } else if (!values->values) {
        array_open_element(sink, values->type);
        sink_put(sink, cells_text(values->cells, (int)at));
        array_close_element(sink, values->type);
    } else if (values->type.kind != TYPE_DOUBLE) {
        array_put_exact(sink, values->values[at]);
    } else {
        double real;
        memcpy(&real, &values->values[at], sizeof real);
        if (__builtin_isnan(real))
            sink_put(sink, ARRAY_NULL_ITEM);
        else
            array_put_double(sink, real);
    }
}

/* Takes the elements of the list in hand as far as the batch has them. */
static bool put_run(Assembler *assembler, Buffer *out)
{
    const LayoutNode *list = assembler->reference.root;
    LeafStream *leaf = assembler->leaves;
    const LeafBatch *batch = &leaf->batch;
    const ColumnValues *values = batch->codes ? &leaf->cursor.dictionary : &batch->values;
    for (int64_t size = 0; make_room(assembler, out, size);) {
        ByteSink sink = room_in(out);
        int entry = leaf->entry, value = leaf->value;
        do {
            uint32_t definition = batch->definitions ? batch->definitions[entry] : list[1].defined;
            if (definition <= list->defined)
                return fail_nesting(assembler);
            bool present = definition == list[1].defined;
            put_element(&sink, values,
                        !present       ? -1
                        : batch->codes ? (int64_t)batch->codes[value]
                                       : value);
            value += present;
            entry++;
        } while (entry < batch->count && batch->repetitions[entry]);
        size = sink.length;
        if (sink_fits(&sink)) {
            out->length += (size_t)size;
            leaf->entry = entry;
            leaf->value = value;
            return true;
        }
    }
    return false;
}

/* A list of scalars that is not NULL. */
static bool put_list(Assembler *assembler, Buffer *out)
{
    LeafStream *leaf = assembler->leaves;
    if (next_definition(leaf) == assembler->reference.root->defined) {
        leaf->entry++;
        return true;
    }
    do {
        if (!put_run(assembler, out) || !refill(assembler, leaf))
            return false;
    } while (next_repetition(leaf));
    return true;
}

/* For a column that other files have made text, or an array of a wider type. */
static bool convert_array(Assembler *assembler)
{
    Type own = assembler->own_type, type = assembler->type;
    Datum array = {.text = {assembler->elements.bytes, (int64_t)assembler->elements.length}};
    assembler->elements.length = 0;
    for (ByteSink sink = {0};;
         sink = (ByteSink){assembler->rows.bytes + assembler->rows.length, sink.length, 0}) {
        if (type.kind != TYPE_ARRAY)
            value_print(&sink, own, array);
        else if (!array_widen(&sink, type_element(own), type_element(type), array.text))
            return error_set(assembler->error, ERROR_DATA,
                             "an element does not fit the type that other files give the column");
        if (!make_room(assembler, &assembler->rows, sink.length))
            return false;
        if (sink_fits(&sink)) {
            assembler->rows.length += (size_t)sink.length;
            return true;
        }
    }
}

/* ---- Lists that lie within one batch, in one loop over their entries. */

typedef enum { ELEMENTS_INTEGER, ELEMENTS_DOUBLE, ELEMENTS_TEXT } Elements;

G_ALWAYS_INLINE static inline char *write_element(char *out, Elements elements,
                                                  const ColumnValues *values, uint32_t at)
{
    enum { SHORT_COPY = 16 };
    if (elements == ELEMENTS_INTEGER)
        return array_write_integer(out, values->values[at]);
    if (elements == ELEMENTS_DOUBLE) {
        double real;
        memcpy(&real, &values->values[at], sizeof real);
        if (!__builtin_isnan(real))
            return array_write_double(out, real);
        *out = (char)ARRAY_TAG_NULL;
        return out + 1;
    }
    Text text = cells_text(values->cells, (int)at);
    *out++ = ARRAY_TAG_TEXT;
    memcpy(out, text.bytes, SHORT_COPY); /* both ends are padded */
    if (text.length > SHORT_COPY)
        memcpy(out, text.bytes, (size_t)text.length);
    out += text.length;
    *out++ = ARRAY_TAG_END;
    *out++ = (char)ARRAY_TEXT_LAST_BYTE;
    return out;
}

/* Takes the entries up to `end`, which are whole rows, and for which there is room. False if their
 * levels contradict each other. */
G_ALWAYS_INLINE static inline bool write_lists(Assembler *assembler, Elements elements, int end,
                                               Cell *cells)
{
    LeafStream *leaf = assembler->leaves;
    const LeafBatch batch = leaf->batch;
    const ColumnValues values = batch.codes ? leaf->cursor.dictionary : batch.values;
    const uint32_t empty = assembler->reference.root->defined;
    const uint32_t present = assembler->reference.root[1].defined;
    char *const bytes = assembler->rows.bytes, *out = bytes + assembler->rows.length;
    uint32_t value = (uint32_t)leaf->value, begin = 0;
    bool is_sound = true;
    for (int entry = leaf->entry; entry < end; entry++) {
        uint32_t definition = batch.definitions ? batch.definitions[entry] : present;
        bool starts = !batch.repetitions[entry], ends = !batch.repetitions[entry + 1];
        begin = starts ? (uint32_t)(out - bytes) : begin;
        if (G_LIKELY(definition == present)) {
            out = write_element(out, elements, &values, batch.codes ? batch.codes[value] : value);
            value++;
        } else if (definition > empty) {
            *out++ = (char)ARRAY_TAG_NULL;
        } else {
            is_sound &= starts && ends;
        }
        *cells = (Cell){begin, definition < empty ? -1 : (int32_t)(out - bytes - begin)};
        cells += ends;
    }
    assembler->rows.length = (size_t)(out - bytes);
    leaf->entry = end;
    leaf->value = (int)value;
    return is_sound;
}

static int64_t size_of_texts(const LeafStream *leaf, const ColumnValues *values)
{
    const LeafBatch *batch = &leaf->batch;
    int64_t size = 0;
    for (int value = leaf->value; value < batch->present; value++)
        size += values->cells.cells[batch->codes ? batch->codes[value] : (uint32_t)value].length;
    return size;
}

/* Adds up to `most` rows, and counts them in `*added`. It leaves the last row of the batch, which
 * may go on in the next, and any that the general way must take. */
static bool add_whole_lists(Assembler *assembler, int most, Cell *cells, int *added)
{
    LeafStream *leaf = assembler->leaves;
    const LeafBatch *batch = &leaf->batch;
    const ColumnValues *values = batch->codes ? &leaf->cursor.dictionary : &batch->values;
    *added = 0;
    if (assembler->type.kind != TYPE_ARRAY || !type_equal(assembler->own_type, assembler->type) ||
        leaf->entry >= batch->count || next_repetition(leaf) || values->wide)
        return true;
    int end = leaf->entry, rows = 0;
    for (int entry = end + 1; entry < batch->count && rows < most; entry++) {
        rows += !batch->repetitions[entry];
        end = batch->repetitions[entry] ? end : entry;
    }
    int64_t size = (int64_t)(end - leaf->entry) * ARRAY_ITEM_ROOM +
                   (values->values || rows == 0 ? 0 : size_of_texts(leaf, values));
    if (rows == 0 || size > MAX_BATCH_BYTES)
        return true;
    *added = rows;
    return make_room(assembler, &assembler->rows, size) &&
           ((!values->values ? write_lists(assembler, ELEMENTS_TEXT, end, cells)
             : values->type.kind == TYPE_DOUBLE
                 ? write_lists(assembler, ELEMENTS_DOUBLE, end, cells)
                 : write_lists(assembler, ELEMENTS_INTEGER, end, cells)) ||
            fail_nesting(assembler));
}

/* ---- Rows. */

static bool assemble_row(Assembler *assembler, Cell *cell)
{
    const LayoutNode *root = assembler->reference.root;
    const Expected row_start = {0, 0};
    size_t begin = assembler->rows.length;
    if (!expect_entry(assembler, assembler->leaves, row_start))
        return false;
    *cell = (Cell){0, -1};
    if (next_definition(assembler->leaves) < root->defined)
        return skip_node(assembler, root, row_start);
    bool written = assembler->own_type.kind == TYPE_JSON || assembler->type.kind == TYPE_JSON
                       ? assemble_json(assembler, root, row_start)
                   : type_equal(assembler->own_type, assembler->type)
                       ? put_list(assembler, &assembler->rows)
                       : put_list(assembler, &assembler->elements) && convert_array(assembler);
    *cell = (Cell){(uint32_t)begin, (int32_t)(assembler->rows.length - begin)};
    if (written && root->kind == LAYOUT_VARIANT && assembler->rows.bytes[begin] == 'n')
        cell->length = -1;
    return written;
}

static bool assemble_rows(Assembler *assembler, int rows, const ValueSink *sink)
{
    Cell cells[FETCH_BATCH_ROWS];
    int64_t tried = -1;
    for (int count; rows > 0; rows -= count) {
        assembler->rows.length = 0;
        if (!make_room(assembler, &assembler->rows, 0))
            return false;
        int most = MIN(rows, FETCH_BATCH_ROWS);
        for (count = 0; count < most && assembler->rows.length < FLUSH_BYTES;) {
            int added = 0;
            if (!assemble_row(assembler, &cells[count++]))
                return false;
            if (tried != assembler->leaves->batches && count < most &&
                !add_whole_lists(assembler, most - count, cells + count, &added))
                return false;
            /* A batch that is too large for that way is not measured again for each row. */
            tried = added || count == most ? -1 : assembler->leaves->batches;
            count += added;
        }
        ColumnValues values = {
            .type = assembler->type,
            .rows = count,
            .cells = {.bytes = assembler->rows.bytes, .cells = cells, .count = count}};
        if (!sink->add_values(sink->context, &values, assembler->error))
            return false;
    }
    return true;
}

/* Each leaf must now be at the start of a row, or at its end if the row group is. */
static bool check_ends(Assembler *assembler)
{
    const ReferenceHead *head = assembler->reference.head;
    for (LeafStream *leaf = assembler->leaves; leaf < assembler->leaves + head->leaf_count;
         leaf++) {
        if (!refill(assembler, leaf))
            return false;
        if (next_repetition(leaf) || (slice_is_last(head->slice) && leaf->batch.count))
            return fail_row_count(assembler->error);
    }
    return true;
}

bool assemble_nested(PageSource *source, Reference reference, const FetchRequest *request,
                     const ValueSink *sink, GError **error)
{
    const ReferenceHead *head = reference.head;
    g_auto(Buffer) leaves = {.account = source->job->account};
    Assembler assembler = {
        reference,      .type = request->type, .own_type = layout_type(reference.root),
        .rows = leaves, .elements = leaves,    .scratch = {leaves, leaves},
        .error = error};
    assembler.leaves = buffer_extend(&leaves, (size_t)head->leaf_count * sizeof(LeafStream), error);
    int opened = 0;
    bool done = assembler.leaves;
    for (const LayoutNode *node = reference.root; done && opened < head->leaf_count; node++) {
        if (node->kind != LAYOUT_SCALAR)
            continue;
        LeafCursor *cursor = &assembler.leaves[opened].cursor;
        cursor_init(cursor, source, node, &reference.chunks[opened++], head->slice);
        done = cursor_seek(cursor, error);
    }
    done = done && assemble_rows(&assembler, request->rows, sink) && check_ends(&assembler);
    while (opened > 0)
        cursor_close(&assembler.leaves[--opened].cursor);
    buffer_release(&assembler.rows);
    buffer_release(&assembler.elements);
    scalar_buffers_release(&assembler.scratch);
    return done;
}
