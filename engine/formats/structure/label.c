/* A label is a word for a total, alone or as the first or the last word of its cell. */
#include "engine/formats/structure/label.h"

#include "engine/formats/infer/classify.h"

#define TOTALS                                                                                     \
    "total totals subtotal subtotals sub-total sub_total sum summe gesamt gesamtsumme insgesamt "  \
    "totaal totale totalt totaux totales summa suma razem yhteensä Итого итого 合計 合计 总计 "    \
    "grand_total grand_totals grandtotal overall_total total_general total_général total_geral "   \
    "somme soma gesamtergebnis zwischensumme teilergebnis eindtotaal subtotaal subtotale "         \
    "sous-total celkem toplam összesen ИТОГО Всего 総計 小計 小计 합계"
/* These are common in data too. */
#define WEAK_TOTALS "all overall result ergebnis"

static bool is_punctuation(char byte)
{
    return byte && strchr(":*.()[]", byte);
}

static Text without_punctuation(Text text)
{
    while (text.length && is_punctuation(text.bytes[text.length - 1]))
        text = trim_spaces((Text){text.bytes, text.length - 1});
    while (text.length && is_punctuation(*text.bytes))
        text = trim_spaces((Text){text.bytes + 1, text.length - 1});
    return text;
}

/* SAP marks its totals so. */
static bool is_asterisks(Text text)
{
    return text.length && *text.bytes == '*' && cell_is_among(text, "* ** *** ****");
}

bool label_names_row_count(Text text)
{
    return cell_is_among(without_punctuation(text),
                         "count rows records row_count record_count total_rows total_records "
                         "total_count number_of_rows number_of_records trailer trl");
}

bool label_names_mean(Text text)
{
    return cell_is_among(without_punctuation(text), "average avg mean");
}

bool label_is_ordinary_word(Text text)
{
    return cell_is_among(text, "count rows records average avg mean") ||
           (text.length && g_ascii_islower(*text.bytes) && cell_is_among(text, "trailer"));
}

bool label_is_unmistakable(Text text)
{
    return cell_is_among(
        without_punctuation(text),
        "grand_total grand_totals total_general total_général total_geral "
        "gesamtergebnis eindtotaal 総計 subtotal sub-total sub_total zwischensumme");
}

bool label_tells_balance(const RawRow *row)
{
    for (int column = 0; column < row->extent; column++) {
        if (cell_is_among(cell_last_word(row->cells[column]),
                          "balance kontostand saldo anfangssaldo endsaldo solde"))
            return true;
    }
    return false;
}

static TotalLabel label_of_cell(Text cell)
{
    Text text = without_punctuation(cell);
    if (cell_is_among(text, TOTALS))
        return LABEL_TOTAL;
    if (cell_is_among(cell_first_word(text), TOTALS " " WEAK_TOTALS) ||
        cell_is_among(cell_last_word(text), TOTALS " ergebnis") || is_asterisks(cell))
        return LABEL_PARTLY;
    return label_names_mean(text) || label_names_row_count(text) ? LABEL_STATISTIC : LABEL_NONE;
}

bool label_is_whole_cell(Text cell)
{
    return label_of_cell(cell) == LABEL_TOTAL;
}

static bool is_descriptive(const TableShape *shape, Text text)
{
    if (memchr(text.bytes, ':', (size_t)text.length) || is_asterisks(text))
        return true;
    text = without_punctuation(text);
    Text first = cell_first_word(text), last = cell_last_word(text);
    Text rest = trim_spaces((Text){first.bytes + first.length, text.length - first.length});
    bool is_name = false;
    for (int i = 0; i < SHAPE_HASHES; i++)
        is_name |= cell_hash(rest) == shape->name_hashes[i];
    return is_name || cell_is_among(last, TOTALS " " WEAK_TOTALS) || cell_is_year(last) ||
           cell_is_common_name(last) || *rest.bytes == '(' ||
           (g_ascii_isupper(*first.bytes) && g_ascii_islower(*last.bytes));
}

bool label_key_is_blank(Text key)
{
    return key.length == 0 || is_word(key, "null");
}

/* The label is surer in a typed column, and less sure after another name, as in "North,Total".
 * "Average" or "count" after any other cell is a value. */
TotalLabel total_label_find(const RawRow *row, ColumnSet typed, int *label_column)
{
    TotalLabel label = LABEL_NONE;
    int numbers = 0, names = 0, values = 0;
    *label_column = -1;
    for (int column = 0; column < row->extent; column++) {
        CellKind kind = cell_kind(row->cells[column]);
        numbers += kind == CELL_NUMBER;
        values += kind > CELL_WORD;
        if (kind == CELL_WORD && label == LABEL_NONE &&
            (label = label_of_cell(row->cells[column])) != LABEL_NONE) {
            if (label != LABEL_STATISTIC)
                label = column_set_has(typed, column) ? LABEL_TOTAL : names ? LABEL_PARTLY : label;
            else if (column > raw_row_first(row))
                return LABEL_NONE;
            *label_column = column;
        }
        names += kind == CELL_WORD;
    }
    if (label == LABEL_NONE && !names && values == numbers && label_key_is_blank(row->cells[0]))
        label = LABEL_BLANK;
    return values ? label : LABEL_NONE;
}

TotalLabel total_label_of(const RawRow *row, ColumnSet typed)
{
    int column;
    return total_label_find(row, typed, &column);
}

bool label_may_be_title(const TableShape *shape, const RawRow *row)
{
    int column;
    return total_label_find(row, shape->typed, &column) == LABEL_PARTLY &&
           !is_descriptive(shape, row->cells[column]);
}

OwnCells label_own_cells(const RawRow *row, const RawRow *above)
{
    OwnCells own = {0};
    for (int column = 0; above && column < row->extent && own.words < 2; column++) {
        Text cell = row->cells[column];
        if (cell.length == 0 || cells_are_equal(cell, raw_row_cell(above, column)))
            continue;
        CellKind kind = cell_kind(cell);
        own.words += kind == CELL_WORD && label_of_cell(cell) == LABEL_NONE;
        own.has_date |= kind == CELL_MOMENT && classify_value(cell) != CLASS_CLOCK;
    }
    return own;
}

void label_screen_init(WordScreen *screen)
{
    word_screen_init(screen, TOTALS " " WEAK_TOTALS);
}

bool label_screen_suspects(const WordScreen *screen, Text cell)
{
    if (cell.length == 0 || (cell.length < 3 && *cell.bytes != '*') ||
        (cell.length > 3 && *cell.bytes != '*' && !word_screen_stops(screen, cell.bytes) &&
         !word_screen_stops(screen, cell.bytes + cell.length - 4)))
        return false;
    Text text = without_punctuation(cell);
    return is_asterisks(cell) || word_screen_holds(screen, cell_first_word(text)) ||
           word_screen_holds(screen, cell_last_word(text));
}

bool label_screen_suspects_row(const WordScreen *screen, const RawRow *row)
{
    for (int column = 0; column < row->extent; column++) {
        if (label_screen_suspects(screen, row->cells[column]))
            return true;
    }
    return false;
}

/* "Subtotal,North" has a word of its own, but its label is beyond doubt. */
bool label_is_candidate(const TableShape *shape, const RawRow *row, const RawRow *above)
{
    OwnCells own = label_own_cells(row, above);
    if (own.words > 1)
        return false;
    int column;
    TotalLabel label = total_label_find(row, shape->typed, &column);
    if (label <= LABEL_BLANK)
        return label == LABEL_BLANK;
    return own.words ? label_is_whole_cell(row->cells[column])
                     : !own.has_date || !label_may_be_title(shape, row);
}
