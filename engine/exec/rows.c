#include "engine/exec/rows.h"

#include <string.h>

enum { FIRST_PAGE_BYTES = 4 << 10, FULL_PAGE_BYTES = 128 << 10 };

typedef struct {
    void *bytes;
    size_t size;
} OwnedBlock;

static void append(GArray **array, const void *items, size_t count, size_t item_size)
{
    if (!*array)
        *array = g_array_new(false, false, (guint)item_size);
    g_array_append_vals(*array, items, (guint)count);
}

static void forget(RowSet *set)
{
    g_clear_pointer(&set->blocks, g_array_unref);
    g_clear_pointer(&set->spans, g_array_unref);
    *set = rowset_new(set->account, set->step);
}

void rowset_clear(RowSet *set)
{
    for (guint i = 0; set->blocks && i < set->blocks->len; i++) {
        const OwnedBlock *block = &g_array_index(set->blocks, OwnedBlock, i);
        mem_free(set->account, MEM_MANDATORY, block->bytes, block->size);
    }
    forget(set);
}

void *rowset_block(RowSet *set, size_t size, GError **error)
{
    OwnedBlock block = {.size = MAX(size, 1)};
    block.bytes = mem_alloc(set->account, MEM_MANDATORY, block.size, error);
    if (block.bytes)
        append(&set->blocks, &block, 1, sizeof block);
    return block.bytes;
}

void rowset_seal(RowSet *set, const PageCursor *cursor, int64_t sequence)
{
    if (cursor->row == set->unsealed)
        return;
    Span span = {set->unsealed, (cursor->row - set->unsealed) / set->step->row_size, sequence};
    append(&set->spans, &span, 1, sizeof span);
    set->count += span.count;
    set->unsealed = cursor->row;
}

bool rowset_refill(RowSet *set, PageCursor *cursor, int64_t wanted, int64_t sequence,
                   GError **error)
{
    rowset_seal(set, cursor, sequence);
    set->page_size = CLAMP(2 * set->page_size, FIRST_PAGE_BYTES, FULL_PAGE_BYTES);
    size_t size = MAX(set->page_size, (size_t)wanted);
    uint8_t *page = rowset_block(set, size, error);
    if (!page)
        return false;
    *cursor = (PageCursor){page, page + size};
    set->unsealed = page;
    return true;
}

uint8_t *rowset_copy(RowSet *set, PageCursor *cursor, const uint8_t *row, GError **error)
{
    const Step *step = set->step;
    int64_t size = step->row_size;
    ARRAY_EACH (offset, step->text_offsets)
        size += MAX(((const TextField *)(row + *offset))->length, 0);
    if (cursor->text - cursor->row < size && !rowset_refill(set, cursor, size, 0, error))
        return NULL;
    uint8_t *copy = memcpy(cursor->row, row, (size_t)step->row_size);
    cursor->row += step->row_size;
    ARRAY_EACH (offset, step->text_offsets) {
        TextField *text = (TextField *)(copy + *offset);
        if (text->length <= 0)
            continue;
        cursor->text -= text->length;
        memcpy(cursor->text, (const void *)((uintptr_t)(row + *offset) + (uintptr_t)text->distance),
               (size_t)text->length);
        text->distance = cursor->text - (uint8_t *)text;
    }
    return copy;
}

void rowset_take(RowSet *set, RowSet *from)
{
    if (from->blocks)
        append(&set->blocks, from->blocks->data, from->blocks->len, sizeof(OwnedBlock));
    if (from->spans)
        append(&set->spans, from->spans->data, from->spans->len, sizeof(Span));
    set->count += from->count;
    forget(from);
}

static int compare_spans(gconstpointer left, gconstpointer right)
{
    const Span *a = left, *b = right;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

void rowset_sort_spans(RowSet *set)
{
    if (set->spans)
        g_array_sort(set->spans, compare_spans); /* which is stable */
}

void rowset_trim(RowSet *set, int64_t offset, int64_t limit)
{
    int64_t wanted = limit < 0 ? set->count : limit;
    guint kept = 0;
    set->count = 0;
    for (int i = 0; i < rowset_span_count(set); i++) {
        Span span = *rowset_span(set, i);
        int64_t skipped = MIN(offset, span.count);
        offset -= skipped;
        span.rows += skipped * set->step->row_size;
        span.count = MIN(span.count - skipped, wanted - set->count);
        set->count += span.count;
        if (span.count)
            *rowset_span(set, kept++) = span;
    }
    if (set->spans)
        g_array_set_size(set->spans, kept);
}

uint8_t *rowset_null_row(RowSet *set, GError **error)
{
    uint8_t *row = rowset_block(set, (size_t)set->step->row_size, error);
    if (row)
        ARRAY_EACH (slot, set->step->slots)
            if ((*slot)->live)
                field_write(&(*slot)->field, row, (Value){.null = true});
    return row;
}

void row_reset_states(StateList states, uint8_t *row)
{
    ARRAY_EACH (state, states)
        for (int i = 0; i < state->count; i++) {
            const Field *field = &state->slots[i]->field;
            field_write(field, row, (Value){.null = field->form.nullable});
            if (form_is_plain_text(&field->form))
                ((TextState *)(row + field->offset))->capacity = 0;
        }
}
