/* Adds up rows, and tells what each column says of a row that claims to be their total. Private to
 * total.c. */
#pragma once

#include "engine/formats/structure/label.h"

typedef struct ColumnSums ColumnSums;

typedef struct {
    int64_t rows;
    int width;
    ColumnSums *columns;
} Sums;

Sums sums_new(int width);
void sums_clear(Sums *sums);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sums, sums_clear)
void sums_add(Sums *sums, const RawRow *row);
void sums_merge(Sums *sums, const Sums *more);
void sums_reset(Sums *sums);

/* A labelled row. */
typedef struct {
    const RawRow *row;
    TotalLabel label;
    Text text;        /* of the label */
    int begin;        /* if amounts follow the label, the numbers before it are keys */
    bool has_amounts; /* they do, or it has no label */
} Claim;

Claim claim_of(const RawRow *row, ColumnSet typed);

/* What one column says of the labelled row, from the least to the most telling. */
typedef enum {
    SAYS_NOTHING,
    SAYS_WITHIN,     /* it lies among the other values */
    SAYS_LARGEST,    /* it exceeds them, but only just */
    SAYS_FAR_LARGER, /* it exceeds them by a quarter */
    SAYS_NEAR_SUM,   /* it is within a tenth of their sum, or of half of that */
    SAYS_SHARE,      /* it is just a half or a third of their sum, as under subtotals */
    SAYS_SMALL_SUM,  /* it is their sum, but this may be chance */
    SAYS_SUM,
    TESTIMONY_COUNT,
} Testimony;

typedef struct {
    int said[TESTIMONY_COUNT];
    int columns; /* that say something */
    int sums;    /* that say either kind of sum */
    int proofs;  /* that say SAYS_SUM, of two amounts or more, and closely */
    int towers;  /* those of them in which it exceeds each amount */
    int flukes;  /* sums that are whole and under 100, which whole numbers often reach by chance */
    int64_t addends; /* the most amounts, other than 0, in any of the proofs */
} Tally;

Tally sums_tally(const Sums *sums, const Claim *claim);
