/* A row of text cells before its role is known, and what can be told of it alone. */
#pragma once

#include "engine/formats/source/source.h"

#include <string.h>

/* Bit n stands for column n. The rules look at the types of this many columns only. */
typedef uint64_t ColumnSet;
enum { COLUMN_SET_SIZE = 64 };

static inline bool column_set_has(ColumnSet set, int column)
{
    return column < COLUMN_SET_SIZE && (set >> column & 1);
}

/* Blank rows are not passed to the rules; the next row is `after_blank`. A sheet gives all its
 * rows the same count, and spells its numbers and dates as a CSV file would. */
typedef struct {
    const Text *cells; /* trimmed and unquoted; a blank one has the length 0 */
    int count;
    int extent; /* the cells up to the last that is not blank */
    int filled; /* those that are not blank */
    bool after_blank;
    int64_t line;
} RawRow;

RawRow raw_row_of(const Text *cells, int count, int64_t line, bool after_blank);

/* With its cells and their text, in one block for g_free. */
RawRow *raw_row_copy(const RawRow *row);

/* Blank past the row's end. */
static inline Text raw_row_cell(const RawRow *row, int column)
{
    return column < row->count ? row->cells[column] : (Text){"", 0};
}

/* The column of its first cell that is not blank. */
int raw_row_first(const RawRow *row);

typedef enum {
    CELL_BLANK,
    CELL_MISSING, /* NA, a dash, #DIV/0!, tbc, <0.05: at home in any column */
    CELL_WORD,
    CELL_BOOLEAN, /* this kind and those below are "typed" */
    CELL_NUMBER,
    CELL_MOMENT,
} CellKind;

CellKind cell_kind(Text text);

/* How a value is written. Where a column changes its form, another table may have begun. */
typedef enum {
    FORM_NONE, /* blank or missing */
    FORM_WORDS,
    FORM_CAPITALS,
    FORM_CODE, /* this form and those below are unlike a name */
    FORM_ADDRESS,
    FORM_BOOLEAN,
    FORM_WHOLE,
    FORM_FRACTION,
    FORM_MOMENT,
} CellForm;

CellForm cell_form(Text text);
/* A whole number from 1900 to 2099. */
bool cell_is_year(Text text);
/* A mail, web or IP address, or a UUID: text that is a value, and never the name of a column. */
bool cell_is_address(Text text);
/* Such as "# of items", which is no remark. */
bool cell_names_a_count(Text text);
bool cell_has_digit(Text text);

static inline bool cell_starts_with_letter(Text text)
{
    return text.length > 0 && (uint8_t)*text.bytes >= 'A';
}

static inline bool cells_are_equal(Text a, Text b)
{
    return a.length == b.length && (!a.length || memcmp(a.bytes, b.bytes, (size_t)a.length) == 0);
}

int cell_count_words(Text text);
/* Whether the text is one of `words`, which spaces part, in any letter case. An underscore in a
 * word stands for a space. */
bool cell_is_among(Text text, const char *words);
/* Up to the first space or colon. */
Text cell_first_word(Text text);
Text cell_last_word(Text text);
/* The same for any letter case, and never 0. */
uint32_t cell_hash(Text text);

/* How a row's cells compare with the columns that they lie in. */
typedef struct {
    int typed;   /* cells that are */
    int periods; /* those of them that are years or dates, and so could name a column */
    int fitting; /* typed cells in typed columns */
    int misfits; /* words in typed columns */
    int labels;  /* words in other columns */
} RowFit;

RowFit raw_row_fit(const RawRow *row, ColumnSet typed);

typedef enum { CASE_OTHER, CASE_LOWER, CASE_UPPER } LetterCase;

/* Whether all its words start in lower case, or all are in capitals throughout. */
LetterCase raw_row_case(const RawRow *row);
/* Nothing but dashes and the like, with a run of at least `shortest`. */
bool raw_row_is_rule(const RawRow *row, int shortest);
/* It starts with the mark of a remark: the one in the settings, or else #. */
bool raw_row_is_marked(const RawRow *row, const TableSettings *settings);
/* Such as "(3 rows)" or "12 rows in set (0.01 sec)". */
bool raw_row_is_row_count(const RawRow *row);
/* Equal for rows with the same cells, and never 0. */
uint64_t raw_row_hash(const RawRow *row);
/* Its first cells, for a message. */
Excerpt raw_row_excerpt(const RawRow *row);
