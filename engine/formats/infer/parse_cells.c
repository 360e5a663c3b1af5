/* Tries each candidate in one loop over the cells, which stops at the first cell that does not fit.
 * For a wrong candidate that is usually the first cell. The second candidate of a pair is skipped
 * if the first met no value on which they differ. */
#include "engine/formats/infer/attempt.h"

#include "engine/formats/infer/number.h"

/* A step that visits each of `count` rows once, and spreads any run of visits evenly over them. */
static int scattering_step(int count)
{
    const double GOLDEN_SECTION = 0.618;
    for (int step = (int)(count * GOLDEN_SECTION);; step++) {
        int a = count, b = step;
        for (int rest; b; a = b, b = rest)
            rest = a % b;
        if (a == 1)
            return step;
    }
}

/* The counts decide whether a text column is mostly numbers or dates, so they must not follow the
 * order of the rows. The cells are visited in a scattered order, and the rest are estimated only
 * once over three quarters are plainly of one class, which is far from any threshold. */
static void count_classes(Cells cells, const ColumnRules *rules, ParsedCells *parsed)
{
    enum { FEWEST_ALIKE = 32, ALIKE_PER_OTHER = 3 };
    int *counts = parsed->class_counts;
    int rows = cells.count - parsed->first_row, step = scattering_step(rows);
    int visited = 0, values = 0;
    for (int at = 0; visited < rows; at += step - (at + step >= rows ? rows : 0)) {
        Text text = trim_spaces(cells_text(cells, parsed->first_row + at));
        visited++;
        if (text.length < 0 || is_marker(text, rules)) {
            parsed->markers += text.length >= 0;
            continue;
        }
        counts[classify_value(text)]++;
        values++;
        int alike = MAX(MAX(counts[CLASS_TEXT] + counts[CLASS_UNIT], counts[CLASS_CODE]),
                        MAX(counts[CLASS_DATE] + counts[CLASS_SHORT_YEAR], counts[CLASS_CLOCK]));
        if (alike >= FEWEST_ALIKE + ALIKE_PER_OTHER * (values - alike))
            break;
    }
    for (int value_class = 0; visited && value_class < VALUE_CLASS_COUNT; value_class++)
        counts[value_class] = counts[value_class] * rows / visited;
}

static int find_first_value(Cells cells, const ColumnRules *rules, int *markers)
{
    for (int row = 0; row < cells.count; row++) {
        Text text = cells_text(cells, row);
        if (text.length >= 0 && !is_marker(trim_spaces(text), rules))
            return row;
        *markers += text.length >= 0;
    }
    return -1;
}

/* The candidates that would have given the same values as this successful attempt. */
static CandidateSet equivalent_candidates(const Attempt *attempt)
{
    return attempt->shape.flags & SHAPE_PAIR_DIFFERS
               ? 1U << attempt->candidate
               : candidate_family(attempt->candidate) & attempt->rules->candidates;
}

static void record_fit(const Attempt *attempt, ParsedCells *parsed)
{
    static const ValueClass CLASSES[] = {CLASS_BOOLEAN, CLASS_DATE,   CLASS_DATE,
                                         CLASS_NUMBER,  CLASS_NUMBER, CLASS_CLOCK};
    CandidateSet alike = equivalent_candidates(attempt);
    for (int candidate = 0; candidate < CANDIDATE_TEXT; candidate++) {
        if (alike & 1U << candidate)
            parsed->shapes[candidate] = attempt->shape;
    }
    parsed->fitting |= alike;
    parsed->ambiguous_row = attempt->differing_row;
    parsed->class_counts[CLASSES[attempt->candidate]] = attempt->cells.count - attempt->nulls;
    parsed->markers = attempt->markers;
}

/* If these cells alone would stay text, the whole column most likely will. A reader that was asked
 * for one candidate only is patching, and gets that. */
static bool is_better_as_text(const Attempt *attempt, const ParsedCells *parsed)
{
    CandidateSet wanted = attempt->rules->candidates;
    SecondReading reading =
        second_reading_of(attempt->candidate, attempt->shape, &parsed->spellings);
    return (wanted & (wanted - 1)) && attempt->rules->declared.kind == TYPE_NULL && reading &&
           reading != SECOND_READING_LISTS;
}

/* Long decimals are costly to store, and in vain if the column is known to end up as doubles. */
static Type type_to_deliver(const Attempt *attempt, CandidateSet possible)
{
    const ColumnRules *rules = attempt->rules;
    Type type = shape_type(attempt->candidate, attempt->shape, rules);
    bool is_wide =
        type.kind == TYPE_DECIMAL && attempt->shape.whole_digits + type.scale > NUMBER_MAX_DIGITS;
    return is_wide && rules->declared.kind == TYPE_NULL && !(possible & ~rules->known_reals)
               ? (Type){.kind = TYPE_DOUBLE}
               : type;
}

static void deliver(const Attempt *attempt, CandidateSet likely, ParsedCells *parsed)
{
    parsed->candidate = attempt->candidate;
    parsed->valid_for = equivalent_candidates(attempt);
    parsed->type = type_to_deliver(attempt, parsed->valid_for & likely);
    if (attempt_finish(attempt, parsed->type))
        parsed->wide = attempt->wide;
    else
        parsed->values = attempt->values;
}

void parse_cells(Cells cells, const ColumnRules *rules, CandidateSet likely, ParseScratch *scratch,
                 ParsedCells *parsed)
{
    *parsed = (ParsedCells){.candidate = CANDIDATE_TEXT,
                            .valid_for = 1U << CANDIDATE_TEXT,
                            .type = {.kind = TYPE_TEXT},
                            .ambiguous_row = -1};
    memset(parsed->offending_row, -1, sizeof parsed->offending_row);
    parsed->first_row = find_first_value(cells, rules, &parsed->markers);
    parsed->kinds = parsed->first_row >= 0 || parsed->markers ? KIND_UNTYPED : 0;
    if (parsed->first_row < 0) {
        parsed->fitting = rules->candidates;
        parsed->valid_for = CANDIDATES_ALL;
        return;
    }
    for (int candidate = 0; candidate < CANDIDATE_TEXT; candidate++) {
        if (!(rules->candidates & ~parsed->fitting & 1U << candidate))
            continue;
        bool delivered = parsed->candidate != CANDIDATE_TEXT;
        Attempt attempt = {.cells = cells,
                           .rules = rules,
                           .candidate = (Candidate)candidate,
                           .values = scratch->values[delivered],
                           .scales = scratch->scales,
                           .wide = delivered ? NULL : scratch->wide,
                           .min_scale = DECIMAL_MAX_SCALE,
                           .differing_row = -1};
        parsed->offending_row[candidate] =
            attempt_run(&attempt, parsed->first_row, &parsed->spellings);
        if (parsed->offending_row[candidate] >= 0)
            continue;
        record_fit(&attempt, parsed);
        if (!delivered && (equivalent_candidates(&attempt) & likely) &&
            !is_better_as_text(&attempt, parsed))
            deliver(&attempt, likely, parsed);
    }
    if (!parsed->fitting && rules->candidates)
        count_classes(cells, rules, parsed);
}

static CandidateSet candidates_for_kinds(uint32_t kinds)
{
    return kinds == KIND_NUMBER   ? 1U << CANDIDATE_POINT
           : kinds == KIND_STRING ? CANDIDATES_DATE
           : kinds == KIND_OTHER  ? 1U << CANDIDATE_BOOLEAN
           : kinds                ? 0
                                  : CANDIDATES_TYPED;
}

void parse_typed_cells(Cells cells, CellKinds kinds, const ColumnRules *rules, CandidateSet likely,
                       ParseScratch *scratch, ParsedCells *parsed)
{
    ColumnRules own = *rules;
    bool declared = rules->declared.kind != TYPE_NULL;
    CandidateSet possible = declared ? CANDIDATES_TYPED : candidates_for_kinds(kinds.kinds);
    own.known_numbers = kinds.kinds == KIND_NUMBER;
    /* The setting `decimal` is about text. The format's own numbers always have points. */
    if (own.known_numbers && (own.candidates & CANDIDATES_NUMBER))
        own.candidates = 1U << CANDIDATE_POINT;
    own.candidates &= possible;
    parse_cells(cells, &own, likely, scratch, parsed);
    parsed->kinds = kinds.kinds;
    if (kinds.kinds)
        parsed->valid_for &= ~(1U << CANDIDATE_JSON);
    for (int candidate = 0; candidate < CANDIDATE_TEXT; candidate++) {
        bool number = candidate_family((Candidate)candidate) == CANDIDATES_NUMBER;
        if (!(possible & 1U << candidate))
            parsed->offending_row[candidate] = number ? kinds.first_non_number : parsed->first_row;
    }
}
