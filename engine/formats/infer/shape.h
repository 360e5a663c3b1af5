/* The candidates by which a column may be parsed, and the shape of its values under one of them. */
#pragma once

#include "engine/formats/infer/affix.h"
#include "engine/formats/source/source.h"

/* A candidate is one way to parse a column. They are in order of preference. The two for dates are
 * a pair, as are the two for numbers. A pair agrees on values such as 2024-02-03 or 42, and differs
 * on 03/02/2024 or 1,250. */
typedef enum {
    CANDIDATE_BOOLEAN,
    CANDIDATE_DAY_FIRST,
    CANDIDATE_MONTH_FIRST,
    CANDIDATE_POINT, /* as the decimal mark */
    CANDIDATE_COMMA,
    CANDIDATE_CLOCK, /* times of day, or intervals */
    CANDIDATE_TEXT,
    /* The rest are for nested values, and are never tried on cells. */
    CANDIDATE_JSON,
    CANDIDATE_TEXT_ARRAY,
    CANDIDATE_DOUBLE_ARRAY,
    CANDIDATE_EXACT_ARRAY, /* plus the scale of the elements */
    CANDIDATE_COUNT = CANDIDATE_EXACT_ARRAY + DECIMAL_MAX_SCALE + 1,
} Candidate;

/* Bit n stands for candidate n. */
typedef unsigned CandidateSet;
enum {
    CANDIDATES_DATE = 1 << CANDIDATE_DAY_FIRST | 1 << CANDIDATE_MONTH_FIRST,
    CANDIDATES_NUMBER = 1 << CANDIDATE_POINT | 1 << CANDIDATE_COMMA,
    CANDIDATES_TYPED = (1 << CANDIDATE_TEXT) - 1,
    CANDIDATES_ALL = (1 << CANDIDATE_COUNT) - 1,
    CANDIDATES_ARRAY = CANDIDATES_ALL & ~((1 << CANDIDATE_TEXT_ARRAY) - 1),
};

/* The candidate, with the other of its pair if it has one. */
static inline CandidateSet candidate_family(Candidate candidate)
{
    CandidateSet own = 1U << candidate;
    return own & CANDIDATES_DATE     ? CANDIDATES_DATE
           : own & CANDIDATES_NUMBER ? CANDIDATES_NUMBER
                                     : own;
}

/* The candidates that give values of this type, or of one that widens to it. */
CandidateSet candidates_for_type(Type type);

/* Each flag says that some value has the property, so shapes merge by union. */
enum {
    SHAPE_PAIR_DIFFERS = 1 << 0, /* the pair's other candidate would read it otherwise */
    /* Booleans. */
    SHAPE_LETTER = 1 << 1, /* t or f */
    /* Numbers. */
    SHAPE_REAL = 1 << 2,        /* an exponent, too many digits, or infinite */
    SHAPE_GROUPED = 1 << 3,     /* thousands separators */
    SHAPE_BIG_INTEGER = 1 << 4, /* too long for a double to hold exactly */
    SHAPE_DECIMAL = 1 << 5,     /* it needs a decimal, though it has no places */
    SHAPE_WHOLE = 1 << 6,       /* written with no decimal mark */
    SHAPE_NO_UNIT = 1 << 7,     /* not 0, and written with no unit */
    SHAPE_UNUSUAL_SIGN = 1 << 8,
    SHAPE_THREE_PLACES_PADDED = 1 << 9, /* 12.500 */
    /* Numbers that look like something else; see second_reading.h. */
    SHAPE_NOT_CODE = 1 << 10,      /* see Number.maybe_code */
    SHAPE_CODE_EXPONENT = 1 << 11, /* 41E2 */
    SHAPE_NOT_DIGITS = 1 << 12,    /* neither that, nor digits alone */
    SHAPE_NOT_VERSION = 1 << 13,
    SHAPE_NOT_LIST = 1 << 14,
    SHAPE_PLAINLY_NUMBER = SHAPE_NOT_CODE | SHAPE_NOT_DIGITS | SHAPE_NOT_VERSION | SHAPE_NOT_LIST,
    /* Dates and clocks. */
    SHAPE_TIME = 1 << 15,
    SHAPE_OFFSET = 1 << 16,
    SHAPE_TRUNCATED = 1 << 17,
    SHAPE_SHORT_YEAR = 1 << 18,
    SHAPE_NOT_YEAR_FIRST = 1 << 19, /* a short year that cannot be the day of 24-02-03 */
    SHAPE_INTERVAL = 1 << 20,
};

/* What a type must be able to hold, if the values are parsed by one candidate. All zeroes is the
 * shape of no values. */
typedef struct {
    int16_t whole_digits, scale;
    uint32_t flags;
    union {
        struct {
            Unit greatest_unit, least_unit_inverted;
        };
        struct {
            uint32_t days, years; /* of dates with short years: bit n is set if n occurs */
        };
    };
} ValueShape;

void shape_merge(ValueShape *shape, Candidate candidate, ValueShape more);

static inline void shape_add_unit(ValueShape *shape, Unit unit)
{
    shape->greatest_unit = MAX(shape->greatest_unit, unit);
    shape->least_unit_inverted = MAX(shape->least_unit_inverted, ~unit);
}

/* What the settings say of a column. */
typedef struct {
    CandidateSet candidates; /* those to try; text always fits, and is never tried */
    Type declared;           /* TYPE_NULL if none; a scale of -1 means that of the values */
    const char *date_format;
    bool default_markers;     /* NA and the like are NULL */
    bool known_numbers;       /* the format says that the cells are numbers, so none is a code */
    CandidateSet known_reals; /* those by which other row groups have made it a double */
} ColumnRules;

bool column_rules(const SourceFile *source, const char *column, ColumnRules *rules, GError **error);
/* The type that holds all values of this shape. It only widens as shapes are merged. */
Type shape_type(Candidate candidate, ValueShape shape, const ColumnRules *rules);
