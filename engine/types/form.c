#include "engine/types/form.h"

#include <math.h>
#include <string.h>

int form_width(Range range)
{
    int width = 1;
    while (width < 16 && (range.min <= form_null(width) || range.max >= -form_null(width)))
        width *= 2;
    return width;
}

Value field_read(const Field *field, const uint8_t *row)
{
    const Form *form = &field->form;
    const uint8_t *at = row + field->offset;
    Value value = {0};
    if (form_is_integer(form)) {
        value.as.exact = form_load(at, form->width);
        value.null = value.as.exact == form_null(form->width);
        if (form->dictionary && !value.null)
            value.as.text = text_block_get(form->dictionary->block, (int64_t)value.as.exact);
    } else if (form->type.kind == TYPE_DOUBLE) {
        value.as.real = *(const double *)at;
        value.null = isnan(value.as.real);
    } else {
        const TextField *text = (const TextField *)at;
        value.null = text->length < 0;
        if (!value.null)
            value.as.text = (Text){(const char *)((uintptr_t)at + text->distance), text->length};
    }
    return value;
}

void field_write(const Field *field, uint8_t *row, Value value)
{
    const Form *form = &field->form;
    uint8_t *at = row + field->offset;
    if (form_is_integer(form)) {
        Int128 stored = value.null ? form_null(form->width) : value.as.exact;
        memcpy(at, &stored, (size_t)form->width); /* little-endian */
    } else if (form->type.kind == TYPE_DOUBLE) {
        *(double *)at = value.null ? NAN : value.as.real;
    } else if (value.null) {
        *(TextField *)at = (TextField){0, -1};
    } else {
        *(TextField *)at = (TextField){(int64_t)((uintptr_t)value.as.text.bytes - (uintptr_t)at),
                                       (int32_t)value.as.text.length};
    }
}

int datum_compare(Type type, Datum a, Datum b)
{
    if (type_is_exact(type))
        return (a.exact > b.exact) - (a.exact < b.exact);
    if (type.kind == TYPE_DOUBLE)
        return (a.real > b.real) - (a.real < b.real);
    int64_t common = a.text.length < b.text.length ? a.text.length : b.text.length;
    int order = common ? memcmp(a.text.bytes, b.text.bytes, (size_t)common) : 0;
    return order ? order : (a.text.length > b.text.length) - (a.text.length < b.text.length);
}
