/* Looks through a row group for the two kinds of row that are as wide as the table, and that no
 * line's start gives away: a total within the body, and the header of a second table.
 *
 * Near the top of a file, where reports and spreadsheets end, every column is screened. Below that
 * it is the first column of text, for labels, and one of numbers or dates, for words. A total so
 * far down is the sum of very many rows, and so unusually long. Every column is therefore screened
 * in the rows that have a field of unusual length; see outliers.h. */
#pragma once

#include "engine/formats/csv/rows.h"

typedef struct {
    WordScreen labels, names;
    int first_text; /* a column, or -1 */
    bool seeks_totals;
} CsvWatch;

void csv_watch_init(CsvWatch *watch, const CsvDialect *dialect, bool seeks_totals);

/* Call it before csv_rows_column. Fails at a second table. If there are candidates for a total, it
 * sets `*candidates_end` to the offset at which the last of them ends; see csv_ends_check_body. */
bool csv_watch_rows(const CsvWatch *watch, CsvRows *rows, int64_t *candidates_end, GError **error);
