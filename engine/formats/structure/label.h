/* Finds the rows that are labelled as totals. A label alone proves nothing, since a brand or a film
 * can be called Total; total.h does the arithmetic. */
#pragma once

#include "engine/formats/structure/structure.h"
#include "engine/formats/structure/words.h"

typedef enum {
    LABEL_NONE,
    LABEL_STATISTIC, /* "Average" or "Row count", which only a last row can be */
    LABEL_BLANK,     /* numbers with nothing beside them, where the other rows have names */
    LABEL_PARTLY,    /* "Total costs", but also "Total Recall" */
    LABEL_TOTAL,     /* "Total" or "Grand total:", but also a brand of that name */
} TotalLabel;

/* `typed` are the table's typed columns. A row with no number has no label. */
TotalLabel total_label_of(const RawRow *row, ColumnSet typed);
/* Also gives the label's column, or -1. */
TotalLabel total_label_find(const RawRow *row, ColumnSet typed, int *column);

/* Whether a label is such as "Total records", and such as "Average". */
bool label_names_row_count(Text text);
bool label_names_mean(Text text);
/* Whether a statistic's label could also be a key in a list: "count" could, "Count:" could not. */
bool label_is_ordinary_word(Text text);
/* Whether a cell is a word for a total, and no more. */
bool label_is_whole_cell(Text cell);
/* Such as "Grand total" or "Subtotal", which are the names of nothing else. */
bool label_is_unmistakable(Text text);
/* Whether a cell of the row is such as "Closing balance". */
bool label_tells_balance(const RawRow *row);
/* Whether the row's label may as well be a title, as "Total Recall" is. In "Total costs" the other
 * words say what is added up. */
bool label_may_be_title(const TableShape *shape, const RawRow *row);

/* The cells of a row, other than labels, that the row above it does not have too. A total repeats
 * the name of its group at most, while a row of data has words of its own. */
typedef struct {
    int words; /* counted up to 2 */
    bool has_date;
} OwnCells;

OwnCells label_own_cells(const RawRow *row, const RawRow *above);

/* A total within the body is found in two steps. Any row with a cell that label_screen_suspects is
 * a *suspect*; and a suspect, or a row with no key, may be a *candidate*, which is worth adding up.
 */
void label_screen_init(WordScreen *screen);
bool label_screen_suspects(const WordScreen *screen, Text cell);
bool label_screen_suspects_row(const WordScreen *screen, const RawRow *row);
/* As SQL's ROLLUP writes a total. */
bool label_key_is_blank(Text key);
/* If `above` is NULL, the answer is true unless it would be false under any row. */
bool label_is_candidate(const TableShape *shape, const RawRow *row, const RawRow *above);
