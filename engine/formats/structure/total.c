/* Weighs how well a labelled row adds up against the chance that data would.
 *
 * The labelled rows cut the body into groups. One of them is an inner total if it is the sum of the
 * group above it, of the group below it, or of all rows above it. Where a label is only a category,
 * some rows will add up by chance, so those that do not count against them. */
#include "engine/formats/structure/total.h"

#include "engine/formats/structure/sums.h"

#include <inttypes.h>

enum {
    MANY_ROWS = 8, /* data is not the sum of so many by chance */
    MOST_MISSES = 8,
    SURE_POINTS = 6, /* one telling hit, two fair ones, or three that are weak */
};

/* Candidates of each kind are scored apart, so that films do not discredit a total. */
typedef enum { ROW_LABELLED, ROW_TITLED, ROW_UNLABELLED, CANDIDATE_KINDS } CandidateKind;

/* The candidates so far: those that added up, and those that did not. */
typedef struct {
    int hits, misses;
    int points;   /* for the hits; see SURE_POINTS */
    int64_t line; /* of the first hit */
    Excerpt excerpt;
} Score;

struct TotalCheck {
    const SourceFile *source;
    const TableShape *shape;
    WordScreen screen;
    Sums earlier, group;
    RawRow *above; /* the row that was added last */
    RawRow *head;  /* the candidate above the group, if it may be its total */
    int64_t suspects, blank_keys;
    Score scores[CANDIDATE_KINDS];
};

TotalCheck *total_check_new(const SourceFile *source, const TableShape *shape)
{
    TotalCheck *check = g_new(TotalCheck, 1);
    *check = (TotalCheck){source, shape, .earlier = sums_new(shape->width),
                          .group = sums_new(shape->width)};
    label_screen_init(&check->screen);
    return check;
}

void total_check_free(TotalCheck *check)
{
    sums_clear(&check->earlier);
    sums_clear(&check->group);
    g_free(check->above);
    g_free(check->head);
    g_free(check);
}

bool total_check_has_given_up(const TotalCheck *check)
{
    return check->suspects >= TOTAL_MOST_SUSPECTS ||
           check->scores[ROW_LABELLED].misses + check->scores[ROW_TITLED].misses >= MOST_MISSES;
}

static Tally tally_all(const TotalCheck *check, const Claim *claim)
{
    g_auto(Sums) all = sums_new(check->shape->width);
    sums_merge(&all, &check->earlier);
    sums_merge(&all, &check->group);
    return sums_tally(&all, claim);
}

/* Whether the row holds nothing but its label, its amounts and the name of its group. */
static bool is_bare(const TotalCheck *check, const Claim *claim)
{
    OwnCells own = label_own_cells(claim->row, check->above);
    return claim->has_amounts && !own.words && !own.has_date;
}

/* ---- Totals within the body */

static bool fail_inner(const TotalCheck *check, int64_t line, Excerpt excerpt, GError **error)
{
    source_fail(check->source, line, error,
                "this row is the total of some others, so a sum would count them twice: %s",
                excerpt.text);
    g_autofree char *advice = g_strdup_printf(
        "set last_line = %" PRId64 " if the table ends there, or leave such rows out with WHERE "
        "and set totals = keep",
        line);
    return add_setting_hint(error, check->source->table, advice);
}

/* What it is worth that a claim adds up as `tally` has it; 0 if it does not. */
static int points_for(const Claim *claim, bool bare, Tally tally, int64_t rows)
{
    bool is_most = tally.sums * 2 > tally.columns;
    if (claim->label == LABEL_BLANK)
        return !is_most                   ? 0
               : tally.proofs && rows > 2 ? SURE_POINTS
               : tally.proofs             ? SURE_POINTS / 2
                                          : 1;
    bool is_proof =
        tally.proofs && (tally.sums * 3 >= tally.columns || (tally.towers && rows >= MANY_ROWS));
    /* Numbers before a label may be keys, and 0 + 1 + 2 = 3 holds of many a column of ids. */
    if (!claim->has_amounts)
        return is_proof && claim->label == LABEL_TOTAL &&
                       (tally.addends > 2 || label_is_unmistakable(claim->text))
                   ? SURE_POINTS
                   : 0;
    if (!is_most && !is_proof)
        return 0;
    if ((is_proof && (bare || rows >= MANY_ROWS)) || label_is_unmistakable(claim->text))
        return SURE_POINTS;
    return is_proof || claim->label == LABEL_TOTAL ? SURE_POINTS / 2 : SURE_POINTS / 3;
}

/* Scores a candidate, and ends its group unless it is plainly data. Fails at once only where no
 * later row could show that it was chance. */
static bool add_candidate(TotalCheck *check, const Claim *claim, GError **error)
{
    const RawRow *row = claim->row, *total = row;
    CandidateKind kind = claim->label == LABEL_BLANK             ? ROW_UNLABELLED
                         : label_may_be_title(check->shape, row) ? ROW_TITLED
                                                                 : ROW_LABELLED;
    bool bare = is_bare(check, claim);
    int64_t rows = check->group.rows, summed = rows;
    Tally tally = sums_tally(&check->group, claim);
    int points = points_for(claim, bare, tally, rows);
    if (!points && check->earlier.rows) {
        tally = tally_all(check, claim);
        summed += check->earlier.rows;
        points = tally.proofs ? points_for(claim, bare, tally, summed) : 0;
    }
    Score *score = &check->scores[kind];
    if (points == SURE_POINTS && tally.towers && summed >= MANY_ROWS && bare &&
        (score->misses < 2 || tally.sums * 2 > tally.columns))
        return fail_inner(check, row->line, raw_row_excerpt(row), error);
    if (!points && check->head && kind != ROW_UNLABELLED) {
        Claim head = claim_of(total = check->head, check->shape->typed);
        points = points_for(&head, bare, sums_tally(&check->group, &head), rows);
    }
    if (points && score->hits++ == 0) {
        score->line = total->line;
        score->excerpt = raw_row_excerpt(total);
    }
    score->points += points;
    score->misses += !points && (rows > 0 || kind == ROW_UNLABELLED);
    sums_add(&check->group, row);
    if (points || kind == ROW_LABELLED || (kind == ROW_TITLED && rows == 0)) {
        sums_merge(&check->earlier, &check->group);
        sums_reset(&check->group);
        g_free(check->head);
        check->head = bare && kind != ROW_UNLABELLED ? raw_row_copy(row) : NULL;
    }
    return true;
}

bool total_check_add(TotalCheck *check, const RawRow *row, GError **error)
{
    const TableShape *shape = check->shape;
    const Score *unlabelled = &check->scores[ROW_UNLABELLED];
    bool is_suspect =
        !total_check_has_given_up(check) && label_screen_suspects_row(&check->screen, row);
    bool lacks_key = unlabelled->hits + unlabelled->misses < TOTAL_MOST_UNLABELLED &&
                     label_key_is_blank(raw_row_cell(row, 0)) &&
                     check->blank_keys++ < TOTAL_MOST_SUSPECTS;
    check->suspects += is_suspect;
    Claim claim = {0};
    if ((is_suspect || lacks_key) && label_is_candidate(shape, row, check->above))
        claim = claim_of(row, shape->typed);
    if (claim.label == LABEL_BLANK ? !lacks_key : claim.label < LABEL_BLANK || !is_suspect)
        sums_add(&check->group, row);
    else if (!add_candidate(check, &claim, error))
        return false;
    g_free(check->above);
    check->above = raw_row_copy(row);
    return true;
}

/* One labelled row may miss, as "Total due" does. Each other miss cancels a telling hit. */
bool total_check_finish(const TotalCheck *check, GError **error)
{
    for (CandidateKind kind = 0; kind < CANDIDATE_KINDS; kind++) {
        const Score *score = &check->scores[kind];
        if (score->points >= SURE_POINTS * MAX(score->misses + (kind == ROW_UNLABELLED), 1))
            return fail_inner(check, score->line, score->excerpt, error);
    }
    return true;
}

/* ---- The first and the last row */

static bool refuse(const TotalCheck *check, const RawRow *row, const char *cause, GError **error)
{
    source_fail(check->source, row->line, error, "%s: %s", cause, raw_row_excerpt(row).text);
    return add_setting_hint(error, check->source->table,
                            "set totals = drop to leave it out, or totals = keep if it is data,");
}

static bool refuse_subtotals(const TotalCheck *check, const RawRow *row, GError **error)
{
    source_fail(check->source, row->line, error,
                "this row is a total, and there are subtotals among the other rows: %s",
                raw_row_excerpt(row).text);
    return add_setting_hint(error, check->source->table,
                            "leave them out with WHERE, and set totals = keep");
}

/* For a labelled row that adds up. 1 + 2 = 3 holds of any column of ids, so a small sum needs a row
 * that is only a total. A row that reads as data, as "Total Recall" does, needs more than one sum.
 */
static bool is_beyond_doubt(const TotalCheck *check, const Claim *claim, Tally tally, int64_t rows)
{
    if (rows == 1 && claim->label != LABEL_TOTAL)
        return false;
    if (!tally.said[SAYS_SUM])
        return claim->label != LABEL_PARTLY && is_bare(check, claim);
    bool reads_as_data = label_own_cells(claim->row, check->above).words ||
                         label_may_be_title(check->shape, claim->row);
    return !reads_as_data || tally.proofs > (rows < MANY_ROWS);
}

/* Such as "count,3" under three rows, or "Average,4" under "Poor,2" and "Good,6": it is written as
 * the other rows are, and only one small number bears it out. */
static bool is_doubtful_statistic(const TotalCheck *check, const Claim *claim, Tally tally)
{
    const RawRow *row = claim->row;
    return claim->label == LABEL_STATISTIC && tally.sums == 1 && tally.flukes == 1 &&
           row->filled == check->shape->width &&
           (!row->after_blank || check->shape->double_spaced) &&
           !column_set_has(check->shape->typed, 0) && label_is_ordinary_word(claim->text);
}

bool total_check_decide(TotalCheck *check, const RawRow *row, bool *is_total, GError **error)
{
    const TableSettings *settings = check->source->settings;
    Claim claim = claim_of(row, check->shape->typed);
    int64_t rows = check->earlier.rows + check->group.rows;
    *is_total = total_is_dropped_anyway(settings, claim.label);
    if (*is_total || rows == 0)
        return true;
    if (!total_check_finish(check, error))
        return false;
    Tally tally = tally_all(check, &claim);
    const int *said = tally.said;
    bool adds_up = said[SAYS_SUM] || (tally.sums && tally.sums * 2 > tally.columns);
    if (!adds_up && said[SAYS_SHARE] > (claim.label == LABEL_BLANK ? tally.columns / 2 : 0))
        return refuse_subtotals(check, row, error);
    if (claim.label == LABEL_BLANK) {
        *is_total = said[SAYS_SUM] && settings->totals == TOTALS_DROP;
        return *is_total || !said[SAYS_SUM] ||
               refuse(check, row, "this row has no label, but is the sum of the others", error);
    }
    if (adds_up && rows > 1 && is_doubtful_statistic(check, &claim, tally)) {
        *is_total = settings->totals == TOTALS_DROP;
        return *is_total ||
               refuse(check, row, "this row may count or average the others, or be data", error);
    }
    *is_total = adds_up && is_beyond_doubt(check, &claim, tally, rows);
    if (*is_total)
        return true;
    if (adds_up && rows > 1 && claim.has_amounts &&
        (said[SAYS_SUM] || claim.label == LABEL_TOTAL || is_bare(check, &claim)))
        return refuse(check, row, "this row may be a total, or be the sum of the others by chance",
                      error);
    if (check->earlier.rows && !check->scores[ROW_LABELLED].misses &&
        sums_tally(&check->group, &claim).proofs)
        return refuse_subtotals(check, row, error);
    bool is_near = label_may_be_title(check->shape, row)
                       ? is_bare(check, &claim) && said[SAYS_NEAR_SUM] * 2 > tally.columns
                       : said[SAYS_NEAR_SUM];
    bool exceeds =
        is_near || (claim.label == LABEL_TOTAL &&
                    (said[SAYS_FAR_LARGER] ||
                     (said[SAYS_LARGEST] && said[SAYS_LARGEST] + tally.sums == tally.columns)));
    if (!exceeds && rows > 1 && label_is_unmistakable(claim.text))
        return refuse(check, row,
                      "this row is labelled as a total, but is not the sum of the others", error);
    return !exceeds ||
           refuse(check, row,
                  "this row is labelled as a total and exceeds every other, but is not their sum",
                  error);
}
