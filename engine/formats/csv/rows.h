/* Finds the rows and cells of one part. Call csv_rows_start, then csv_rows_next for each row group
 * while csv_rows_remain, and csv_rows_column for each of its columns. A row group is as many rows
 * as the scanner's index holds. One thread at a time. */
#pragma once

#include "engine/formats/csv/splitter.h"

/* Irregularities that the reader tolerates, and reports. */
typedef enum {
    QUIRK_BLANK_LINE,
    QUIRK_SHORT_ROW,
    QUIRK_EMPTY_EXTRA,  /* more fields than the header has, all of them empty */
    QUIRK_AFTER_QUOTES, /* text after a closing quote, so the quotes were kept */
    QUIRK_COUNT,
} Quirk;

/* What some rows held besides plain data. */
typedef struct {
    LineCount quirks[QUIRK_COUNT]; /* with no line for blank lines */
    LineCount roles[ROLE_COUNT];   /* see Omissions */
} Oddities;

typedef struct {
    uint32_t first_field, fields;
} CsvRow;

/* The cells of neighbouring columns, one column after another. */
typedef struct {
    Cell *cells; /* with room for as many as the index has for records */
    int first, columns;
    int rows; /* of each column, that are made */
} CsvGathered;

typedef struct {
    /* The current row group. */
    int count;
    int64_t offset; /* from the first row of the file */
    Oddities oddities;
    /* The rest is private. */
    const SourceFile *source;
    const CsvDialect *dialect;
    const CsvSplitter *splitter;
    CsvPart *part;
    char *bytes;
    CsvIndex index;
    CsvRow *rows;
    CsvGathered gathered;
    Cell *cells;  /* of the column in hand, among those */
    bool regular; /* each record is a row, with just the header's fields */
    size_t counted;
    int64_t counted_lines;
} CsvRows;

/* The index is kept in `memory`. Where the row groups end depends only on the part, `part_size` and
 * `max_rows`. */
bool csv_rows_start(CsvRows *rows, Buffer *memory, const CsvSplitter *splitter, CsvPart *part,
                    int max_rows, GError **error);
bool csv_rows_remain(const CsvRows *rows);
/* The row group may have no rows. */
bool csv_rows_next(CsvRows *rows, GError **error);

/* The cells are valid until the next call. Call it at most once for each column of a row group,
 * from left to right, since quotes are removed in place. */
bool csv_rows_column(CsvRows *rows, int column, Cells *cells, GError **error);

/* The place at which a row starts. */
static inline uint32_t csv_row_begin(const CsvRows *rows, CsvRow row)
{
    return rows->index.field_ends[row.first_field] + 1;
}

/* The line of a place in the row group, such as a cell's `begin`. */
int64_t csv_rows_line(CsvRows *rows, uint32_t place);
/* Private to rows.c and cells.c. */
void csv_rows_count_quirk(CsvRows *rows, Quirk quirk, uint32_t place);

/* These three show rows to the rules in structure/. Call them before csv_rows_column. */

/* `cells` has room for the table's width. The result has no line. */
RawRow csv_rows_raw(const CsvRows *rows, int row, Text *cells);
/* The text that follows a row. It is the same wherever the parts were cut, since a tail's length of
 * bytes follows any record. */
Text csv_rows_after(const CsvRows *rows, CsvRow row);
/* Fails if the row is the header of a second table. */
bool csv_rows_check_header(CsvRows *rows, CsvRow row, GError **error);
