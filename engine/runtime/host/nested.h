/* The runtime functions of arrays, series and json. types/array.h and types/json.h describe the
 * values. An item is an array of one element, which lets a NULL element be an argument. Indexes of
 * arrays count from 1, and those of json from 0. */
#pragma once

#include "engine/runtime/text.h"
#include "engine/types/array.h"

/* arrays.c */
RtFunc rt_relabel;       /* (string): the same bytes, as a value of another type */
RtFunc rt_array_of;      /* (value, its TypeKind): an item */
RtFunc rt_array_get;     /* (array, index): the element, or NULL */
RtFunc rt_array_slice;   /* (array, first index, last index) */
RtFunc rt_array_length;  /* (array) */
RtFunc rt_array_reverse; /* (array) */
RtFunc rt_array_find;    /* (array, item): the first index at which it is, or NULL */
RtFunc rt_array_any;     /* (array of booleans): their OR */
RtFunc rt_array_sum;     /* (array of exact numbers); NULLs are left out */
RtFunc rt_array_zip;     /* (least length, n, n arrays): an array of rows, padded with NULLs */
RtFunc rt_array_join;    /* (array of texts, separator); NULLs are left out */
RtFunc rt_array_split;   /* (text, separator); an empty separator splits into characters */
RtFunc rt_array_print;   /* (array, the scale of its type) */
RtFunc rt_array_parse;   /* (text, the scale of the array's type) */

/* array_loop.c */
RtFunc rt_array_item_at; /* (array, a cursor of array_advance) */

/* array_order.c */
RtFunc rt_array_sort; /* (array, one SortOrder byte) */
/* (array of rows, a SortOrder byte for each key). A row is an array of its keys and then a value.
 * Gives the values. Rows with equal keys keep their order. */
RtFunc rt_array_sort_rows;
RtFunc rt_array_distinct; /* (array, a key for each element): the first element of each key */
RtFunc rt_array_common;   /* (a, b): the elements of a that are in b, and are not NULL */

typedef enum { SORT_ASCENDING = '0', SORT_DESCENDING = 1, SORT_NULLS_FIRST = 2 } SortOrder;

/* series.c. Their arguments are (start, stop, step, whether the stop is included). */
RtFunc rt_series_length;      /* of exact numbers of one scale */
RtFunc rt_series_length_real; /* of doubles */
RtFunc rt_series_of_times;    /* an array of timestamps, each the one before plus an interval */
RtFunc rt_series_ordinals;    /* (n): the array of 1 to n */

#define MAX_SERIES_LENGTH (INT64_C(1) << 53)

/* regex.c: (text, pattern, flags) */
RtFunc rt_regexp_split;
/* An array with an element for the first match or, with the flag g, for each. An element is the
 * array of the whole match and the groups, with NULL for those that took no part. */
RtFunc rt_regexp_groups;

/* json_read.c */
RtFunc rt_json_field;    /* (json, key); of a repeated key the last counts */
RtFunc rt_json_element;  /* (json, index); a negative one counts from the end */
RtFunc rt_json_descend;  /* (json, array of texts that are keys or indexes) */
RtFunc rt_json_text;     /* (json): a string is unquoted, and null is NULL */
RtFunc rt_json_typeof;   /* (json): PostgreSQL's name of its kind */
RtFunc rt_json_type;     /* (json): DuckDB's */
RtFunc rt_json_length;   /* (json array) */
RtFunc rt_json_elements; /* (json array): an array of json */
RtFunc rt_json_members;  /* (json object): an array of rows of a text and a json */
RtFunc rt_json_has;      /* (json, text): whether that is a key of it, or a string in it */
RtFunc rt_json_contains; /* (json, json): PostgreSQL's @> */
RtFunc rt_json_sort_key; /* (json with sorted keys and trimmed numbers): a row in jsonb's order */

/* json_path.c */
RtFunc rt_json_query; /* (json, path, whether lax): the array of the values that the path selects */

/* json_write.c */
RtFunc rt_json_of;          /* (value, its TypeKind, its scale) */
RtFunc rt_json_key;         /* (json string): itself; fails if it is null */
RtFunc rt_json_format;      /* (json, JsonFormat flags) */
RtFunc rt_json_concat;      /* (json, json): PostgreSQL's ||, but repeated keys stay */
RtFunc rt_json_edit;        /* (json, array of keys or indexes, JsonEdit, new value) */
RtFunc rt_json_merge_patch; /* (json, patch), as in RFC 7396 */

/* With no flag, the value is minified. */
typedef enum {
    FORMAT_SORT_KEYS = 1 << 0, /* as jsonb does: by length, and keeping the last of each */
    FORMAT_SPACES = 1 << 1,    /* after each comma and colon */
    FORMAT_INDENT = 1 << 2,
    FORMAT_DROP_NULLS = 1 << 3,   /* from objects */
    FORMAT_TRIM_NUMBERS = 1 << 4, /* 1.50 becomes 1.5, so that equal numbers have equal text */
    FORMAT_AS_JSONB = FORMAT_SORT_KEYS | FORMAT_SPACES,
} JsonFormat;

typedef enum {
    EDIT_DELETE,
    EDIT_REPLACE,
    EDIT_SET,
    EDIT_INSERT_BEFORE,
    EDIT_INSERT_AFTER
} JsonEdit;

/* A sink over the free part of the scratch. Nothing else may take scratch until scratch_finish. */
static inline ByteSink scratch_sink(const RtContext *context)
{
    return (ByteSink){context->scratch + context->scratch_used,
                      context->scratch_size - context->scratch_used, 0};
}

static inline RtStatus scratch_finish(RtContext *context, const ByteSink *sink, Datum *result)
{
    char *out;
    return text_reserve(context, result, sink->length, &out);
}

/* As rt_scratch, for `count` structures that hold pointers. */
static inline void *scratch_array(RtContext *context, int64_t count, size_t size)
{
    char *bytes = rt_scratch(context, count * (int64_t)size + (int64_t)sizeof(void *));
    return bytes ? bytes + (-(uintptr_t)bytes & (sizeof(void *) - 1)) : NULL;
}

static inline void array_put_text(ByteSink *sink, Text text)
{
    array_put(sink, (Type){TYPE_TEXT, 0}, (Value){.as.text = text});
}

static inline bool text_equal(Text a, Text b)
{
    return a.length == b.length && text_has_at(a, 0, b);
}
