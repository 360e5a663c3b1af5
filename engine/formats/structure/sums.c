/* The decimal mark of a column is not known yet, so it is summed under both. Not every column of a
 * true total adds up: it may hold an average or a ratio, which lies among the other rows' values.
 */
#include "engine/formats/structure/sums.h"

#include "engine/formats/infer/classify.h"
#include "engine/formats/infer/number.h"

#include <math.h>

static const double DOUBLE_ERROR = 1e-9, MOST_ROUNDING = 0.015; /* as shares of a sum */
static const char MARKS[] = {'.', ','};
enum { MARK_COUNT = sizeof MARKS };

typedef struct {
    double value;
    double half_unit; /* of its last place: the most that rounding has moved it */
} Amount;

/* Time sheets add up lengths of time. */
static bool read_amount(Text text, char mark, Amount *amount)
{
    Number number;
    ClockValue clock;
    if (number_read(text, mark, &number)) {
        *amount = number.is_real ? (Amount){number.real, 0}
                                 : (Amount){number_to_real(number.digits, number.scale),
                                            number_to_real(5, number.scale) / 10};
        return isfinite(amount->value);
    }
    if (!clock_read(text, &clock))
        return false;
    *amount = (Amount){(double)clock.micros, 0};
    return true;
}

/* One column under one decimal mark. */
typedef struct {
    int64_t count, nonzero;
    double sum, magnitude, largest, rounding;
} Sum;

struct ColumnSums {
    Sum marks[MARK_COUNT];
    int64_t words; /* cells that are no amount under either */
};

Sums sums_new(int width)
{
    return (Sums){0, width, g_new0(ColumnSums, (size_t)width)};
}

void sums_clear(Sums *sums)
{
    g_clear_pointer(&sums->columns, g_free);
}

void sums_reset(Sums *sums)
{
    sums->rows = 0;
    memset(sums->columns, 0, (size_t)sums->width * sizeof *sums->columns);
}

static void sum_merge(Sum *sum, Sum more)
{
    *sum = (Sum){sum->count + more.count,
                 sum->nonzero + more.nonzero,
                 sum->sum + more.sum,
                 sum->magnitude + more.magnitude,
                 MAX(sum->largest, more.largest),
                 sum->rounding + more.rounding};
}

void sums_merge(Sums *sums, const Sums *more)
{
    sums->rows += more->rows;
    for (int column = 0; column < sums->width; column++) {
        for (int mark = 0; mark < MARK_COUNT; mark++)
            sum_merge(&sums->columns[column].marks[mark], more->columns[column].marks[mark]);
    }
}

/* A column that starts with many words, and no amount, is not read any further. */
static void add_cell(ColumnSums *column, Text cell)
{
    enum { MOST_WORDS = 1000 };
    bool is_text = column->marks[0].count + column->marks[1].count == 0;
    if (cell.length == 0 || (is_text && column->words >= MOST_WORDS))
        return;
    for (int mark = 0; mark < MARK_COUNT; mark++) {
        Amount amount;
        if (!read_amount(cell, MARKS[mark], &amount))
            continue;
        double size = fabs(amount.value);
        sum_merge(&column->marks[mark],
                  (Sum){1, size > 0, amount.value, size, size, amount.half_unit});
    }
    column->words += is_text && !is_missing_marker(cell);
}

void sums_add(Sums *sums, const RawRow *row)
{
    sums->rows++;
    for (int column = 0; column < MIN(row->extent, sums->width); column++)
        add_cell(&sums->columns[column], row->cells[column]);
}

Claim claim_of(const RawRow *row, ColumnSet typed)
{
    Claim claim = {row, .text = {"", 0}};
    int label_column;
    claim.label = total_label_find(row, typed, &label_column);
    if (label_column >= 0)
        claim.text = row->cells[label_column];
    for (int column = label_column + 1; column < row->extent && !claim.has_amounts; column++) {
        Amount amount;
        claim.has_amounts = read_amount(row->cells[column], MARKS[0], &amount) ||
                            read_amount(row->cells[column], MARKS[1], &amount);
    }
    claim.begin = claim.has_amounts ? label_column + 1 : 0;
    return claim;
}

/* Each row may have been rounded. In a long table that would allow almost anything, so the
 * allowance is also kept to a share of `scale`. */
static bool agrees(const Sum *sum, Amount claimed, double scale)
{
    double allowed = claimed.half_unit + MIN(sum->rounding, scale * MOST_ROUNDING) +
                     sum->magnitude * DOUBLE_ERROR;
    return fabs(sum->sum - claimed.value) <= allowed;
}

static bool is_share(const Sum *sum, Amount claimed, int parts)
{
    return sum->count > parts + 1 && fabs(sum->sum / parts - claimed.value) <=
                                         claimed.half_unit / parts + sum->magnitude * DOUBLE_ERROR;
}

static Testimony testimony_of(const Claim *claim, Amount claimed, const Sum *sum, int64_t rows)
{
    const double SMALL = 10, FAR = 1.25, NEAR = 0.1;
    double value = claimed.value, size = fabs(value);
    /* Over a column of names, a total counts the rows. */
    if (value == (double)rows &&
        (label_names_row_count(claim->text) || (!sum->count && claim->label != LABEL_STATISTIC)))
        return SAYS_SUM;
    if (claim->label == LABEL_STATISTIC)
        return label_names_mean(claim->text) && sum->count > 2 && size < sum->largest &&
                       fabs(sum->sum / (double)sum->count - value) <=
                           claimed.half_unit + size * DOUBLE_ERROR
                   ? SAYS_SMALL_SUM
                   : SAYS_WITHIN;
    if (sum->count == 0 || (sum->magnitude == 0 && size == 0))
        return SAYS_NOTHING;
    bool is_small = size < SMALL && claimed.half_unit >= 0.5;
    if (agrees(sum, claimed, sum->magnitude))
        return sum->count == 1 || is_small ? SAYS_SMALL_SUM : SAYS_SUM;
    if (size <= sum->largest)
        return SAYS_WITHIN;
    if (!is_small && (is_share(sum, claimed, 2) || is_share(sum, claimed, 3)))
        return SAYS_SHARE;
    if (sum->count > 2 && size > sum->largest * FAR &&
        MIN(fabs(value - sum->sum), fabs(2 * value - sum->sum)) <= size * NEAR)
        return SAYS_NEAR_SUM;
    return size > sum->largest * FAR ? SAYS_FAR_LARGER : SAYS_LARGEST;
}

static bool may_be_fluke(const Sum *sum, Amount claimed)
{
    const double TWO_DIGITS = 100, HALF = 0.5;
    return fabs(claimed.value) < TWO_DIGITS && claimed.half_unit == HALF &&
           sum->rounding == HALF * (double)sum->count;
}

/* Only a decimal mark under which the most cells are numbers has a say. */
Tally sums_tally(const Sums *sums, const Claim *claim)
{
    Tally tally = {0};
    for (int column = claim->begin; column < MIN(claim->row->extent, sums->width); column++) {
        const Sum *marks = sums->columns[column].marks;
        Testimony strongest = SAYS_NOTHING;
        bool is_proof = false, towers = false, is_fluke = false;
        for (int mark = 0; mark < MARK_COUNT; mark++) {
            Amount claimed;
            if (marks[mark].count < marks[MARK_COUNT - 1 - mark].count ||
                !read_amount(claim->row->cells[column], MARKS[mark], &claimed))
                continue;
            Testimony testimony = testimony_of(claim, claimed, &marks[mark], sums->rows);
            strongest = MAX(strongest, testimony);
            is_proof |= testimony == SAYS_SUM && marks[mark].nonzero > 1 &&
                        agrees(&marks[mark], claimed, fabs(claimed.value));
            is_fluke |= testimony >= SAYS_SMALL_SUM && may_be_fluke(&marks[mark], claimed);
            tally.addends = MAX(tally.addends, is_proof ? marks[mark].nonzero : 0);
            towers |= is_proof && fabs(claimed.value) > marks[mark].largest;
        }
        tally.said[strongest]++;
        tally.columns += strongest != SAYS_NOTHING;
        tally.sums += strongest >= SAYS_SMALL_SUM;
        tally.proofs += is_proof;
        tally.towers += towers;
        tally.flukes += is_fluke;
    }
    return tally;
}
