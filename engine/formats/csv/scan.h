/* The scanner finds the separators and line ends that are outside quotes, 64 bytes at a time.
 *
 * A line ends at LF, CRLF or a lone CR; and at CR CR LF, which is what a CRLF becomes when it is
 * written in text mode on Windows. The CRs before an LF are left in the last field. A quote opens
 * only at the start of a field, or right after a closing quote. A record is a line, or several if a
 * quoted field spans them.
 *
 * Text must start at the start of a record, and be followed by CSV_PADDING readable bytes, of which
 * the first CSV_LOOKAHEAD are taken to be the file's next. */
#pragma once

#include "engine/formats/infer/cells.h"
#include "engine/formats/source/source.h"

enum { CSV_PADDING = CELL_PADDING, CSV_LOOKAHEAD = 2, GUTTER_REACH = 512 };

typedef struct {
    char delimiter;
    bool spaced; /* a space after a separator is no part of the field; a quote may follow spaces */
    SimdLevel simd;
    bool backslashes; /* a quote after an odd number of them is an ordinary character */
    int most_fields;  /* with DELIMITER_WHITESPACE: the last of these takes the rest of the line */
    /* With it too, bit n: a field ends at the nth character, in a line that has spaces at all of
     * these. */
    uint64_t gutters[GUTTER_REACH / 64];
} CsvSyntax;

typedef struct {
    size_t length;     /* of the whole records at the start of the text */
    int64_t lines;     /* in those */
    int64_t all_lines; /* the line ends in all of the text */
} CsvExtent;

CsvExtent csv_scan_extent(const CsvSyntax *syntax, Text text);

/* The length of the first `lines` lines, whatever their quotes; -1 if the text has fewer. */
int64_t csv_length_of_lines(Text text, int64_t lines);

/* The scanner may write this many entries past either capacity. */
enum { INDEX_SLACK = 96 };

/* Field i lies between field_ends[i] and field_ends[i + 1], both excluded, and record r has the
 * fields from record_starts[r] up to record_starts[r + 1]. */
typedef struct {
    uint32_t *field_ends, *record_starts;
    uint32_t field_capacity, record_capacity;
    uint32_t record_count;
    /* What may be in those records; if a flag is false, it is not. */
    bool quotes, returns;
    bool inner_quotes; /* a closing quote that does not end its field, or an escape */
    bool beyond_ascii;
    uint64_t quoted_columns; /* bit (column % 64) */
} CsvIndex;

/* Indexes whole records until the text or either capacity runs out. */
void csv_scan_fields(const CsvSyntax *syntax, Text text, CsvIndex *index);

static inline Text csv_field(const CsvIndex *index, const char *bytes, uint32_t field)
{
    uint32_t begin = index->field_ends[field] + 1;
    return (Text){bytes + begin, index->field_ends[field + 1] - begin};
}

/* Where a record starts; for record_count, where the last one has ended. */
static inline uint32_t csv_record_offset(const CsvIndex *index, uint32_t record)
{
    return index->field_ends[index->record_starts[record]] + 1;
}

/* These three are for cells.c. */

enum { GATHER_FEW = 3, GATHER_MANY = 7 };

/* For `count` records of `width` fields each: the cells of 1, GATHER_FEW or GATHER_MANY columns,
 * one after another, from that whose first field follows field_ends[0]. Returns how many rows it
 * made, and leaves the last few. Columns beyond the last are rubbish. */
SIMD_DECLARE(int, csv_gather_cells,
             (const uint32_t *field_ends, size_t width, int count, int columns, Cell *cells));
/* Takes the quotes off those cells that start with one. There must be no inner_quotes. */
SIMD_DECLARE(void, csv_strip_quotes, (const char *bytes, Cell *cells, int count));
/* The same with inner_quotes, but no backslashes. It stops at a cell with text after its closing
 * quote, and returns how many came before. */
SIMD_DECLARE(int, csv_unescape_quotes, (char *bytes, Cell *cells, int count));

/* These two are for scan.c. */
SIMD_DECLARE(CsvExtent, csv_scan_extent, (CsvSyntax syntax, Text text));
SIMD_DECLARE(void, csv_scan_fields, (CsvSyntax syntax, Text text, CsvIndex *index));
