/* Physical expressions: expressions as kernels compute them. Where an Expr names a column, a
 * PhysicalExpr names the chunk or slot that holds it. It also has a PhysicalType, whose range
 * decides the widths and the checks that are needed, and whose dictionary says that text is still a
 * code.
 *
 * They are hash-consed: equal expressions are one object, so a kernel computes each once per
 * row. */
#pragma once

#include "engine/plan/analysis/bounds.h"

typedef struct Step Step;
typedef struct PhysicalExpr PhysicalExpr;
typedef ARRAY(PhysicalExpr *) PhysicalExprList;

/* One value in the rows of a step's result. */
typedef struct {
    Field field; /* the offset is set last, and only if the slot is live */
    bool live;
    bool is_state; /* of an aggregate; such slots keep their order, and text is a TextState */
} Slot;

/* A pipeline works on tuples of rows. Stream 0 is its source's row, and each probe adds a stream
 * for the row that it matched. */
enum {
    MAX_STREAMS = 16, /* and one more, for the hash of a group's keys */
    STREAM_CUTOFF =
        MAX_STREAMS + 1, /* not in the tuple: the worst row that a top-k has kept so far */
};

typedef enum {
    PEXPR_CONSTANT,
    PEXPR_CHUNK,    /* `column` of the source table */
    PEXPR_SLOT,     /* `slot` of the row in `stream` */
    PEXPR_MATCHED,  /* whether `stream` holds a row of `step`, and not its row of NULLs */
    PEXPR_POSITION, /* grows with the source's order */
    PEXPR_CURSOR,   /* what `stream` holds after an OPERATOR_EXPAND; in stream 0, a row index */
    PEXPR_DECODE,   /* the text of a code */
    PEXPR_LOOKUP,   /* `slot` of the row of `step` whose index is args[0] */
    PEXPR_TO_DOUBLE,
    PEXPR_DIGIT, /* these two are a step of long division: see pexpr_digit */
    PEXPR_REST,
    PEXPR_ADD,
    PEXPR_SUBTRACT,
    PEXPR_MULTIPLY,
    PEXPR_DIVIDE,
    PEXPR_REMAINDER,
    PEXPR_EQUAL, /* comparisons take two integers (codes too), two doubles or two plain texts */
    PEXPR_NOT_EQUAL,
    PEXPR_LESS,
    PEXPR_LESS_EQUAL,
    PEXPR_GREATER,
    PEXPR_GREATER_EQUAL,
    PEXPR_NOT_DISTINCT,
    PEXPR_IS_NULL,
    PEXPR_NOT,
    PEXPR_AND,
    PEXPR_OR,
    PEXPR_CASE,
    PEXPR_CALL,
    PEXPR_FLAT_MAP, /* these two: (array, body, and then each LoopVariable) */
    PEXPR_FOLD,
    PEXPR_VARIABLE, /* `stream` is a number that no other has */
} PhysicalExprKind;

enum { LOOP_FIRST_VARIABLE = 2, LOOP_ARGS = LOOP_FIRST_VARIABLE + LOOP_VARIABLES };

/* What a kernel reports when a row fails. */
typedef struct {
    Place place;
    const char *cause; /* NULL: the one that a runtime function left */
} Failure;

struct PhysicalExpr {
    PhysicalType ptype;
    Value constant;
    Overflow overflow; /* of arithmetic */
    PhysicalExprKind kind;
    PhysicalExprList args;
    const TableColumn *column;
    Slot *slot;
    Step *step;
    const RtFunction *function;
    int stream;
    bool lenient; /* see Expr */
    bool fixed;   /* an internal constant, compiled into the code instead of being an argument */

    /* The rest is derived from the fields above. */
    int id; /* dense, from 0 */
    Place place;
    RealRange real;   /* of a double, as ptype.range is of an exact value */
    bool can_fail;    /* here or in an argument */
    bool costly;      /* has a call or a text comparison, and so is worth a branch to skip */
    uint32_t streams; /* a bit for each stream that it reads */
    int size;         /* as Expr's */
};

/* Creates and interns the physical expressions of one query. */
typedef struct PhysicalExprPool PhysicalExprPool;

PhysicalExprPool *pexpr_pool_new(Arena *arena);
int pexpr_pool_count(const PhysicalExprPool *pexprs);

PhysicalExpr *pexpr_constant(PhysicalExprPool *pexprs, Type type, Value value);
PhysicalExpr *pexpr_fixed(PhysicalExprPool *pexprs, Type type, Value value);
PhysicalExpr *pexpr_fixed_integer(PhysicalExprPool *pexprs, Int128 value);
PhysicalExpr *pexpr_boolean(PhysicalExprPool *pexprs, bool value);
PhysicalExpr *pexpr_null(PhysicalExprPool *pexprs, Type type);
PhysicalExpr *pexpr_chunk(PhysicalExprPool *pexprs, const TableColumn *column);
/* `outer`: the stream may hold the row of NULLs. */
PhysicalExpr *pexpr_slot(PhysicalExprPool *pexprs, int stream, Slot *slot, bool outer);
PhysicalExpr *pexpr_matched(PhysicalExprPool *pexprs, int stream, Step *table);
PhysicalExpr *pexpr_position(PhysicalExprPool *pexprs);
PhysicalExpr *pexpr_cursor(PhysicalExprPool *pexprs, int stream, Range range);
/* A new one at each call. */
PhysicalExpr *pexpr_variable(PhysicalExprPool *pexprs, Type type);
PhysicalExpr *pexpr_loop(PhysicalExprPool *pexprs, PhysicalExprKind kind,
                         PhysicalExpr *const args[LOOP_ARGS]);
PhysicalExpr *pexpr_lookup(PhysicalExprPool *pexprs, Step *step, Slot *slot, PhysicalExpr *code);
/* Decodes dictionary-coded text. Returns any other expression unchanged. */
PhysicalExpr *pexpr_plain(PhysicalExprPool *pexprs, PhysicalExpr *pexpr);
PhysicalExpr *pexpr_to_double(PhysicalExprPool *pexprs, PhysicalExpr *exact);
PhysicalExpr *pexpr_arithmetic(PhysicalExprPool *pexprs, PhysicalExprKind kind, Type type,
                               Place place, PhysicalExpr *a, PhysicalExpr *b);
/* One step of long division, on integers of 64 bits. `radix` is a fixed constant. The digit is
 * rest * radix * inverse, computed in doubles and rounded to an integer; `size` bounds it, and is
 * at most MAX_DIGIT. The next rest is rest * radix - digit * divisor. That is no larger than the
 * divisor, and so is right even though the products wrap. */
#define MAX_DIGIT (INT64_C(1) << 49)
PhysicalExpr *pexpr_digit(PhysicalExprPool *pexprs, PhysicalExpr *rest, PhysicalExpr *radix,
                          PhysicalExpr *inverse, Int128 size);
PhysicalExpr *pexpr_rest(PhysicalExprPool *pexprs, PhysicalExpr *rest, PhysicalExpr *radix,
                         PhysicalExpr *digit, PhysicalExpr *divisor);
/* Any comparison. Text is compared by its codes where it can be. */
PhysicalExpr *pexpr_compare(PhysicalExprPool *pexprs, PhysicalExprKind kind, PhysicalExpr *a,
                            PhysicalExpr *b);
PhysicalExpr *pexpr_is_null(PhysicalExprPool *pexprs, PhysicalExpr *pexpr);
PhysicalExpr *pexpr_not(PhysicalExprPool *pexprs, PhysicalExpr *pexpr);
/* AND or OR, of any number. */
PhysicalExpr *pexpr_logic(PhysicalExprPool *pexprs, PhysicalExprKind kind, int count,
                          PhysicalExpr *const *args);
/* when, then, ..., else. */
PhysicalExpr *pexpr_case(PhysicalExprPool *pexprs, int count, PhysicalExpr *const *args);
PhysicalExpr *pexpr_if(PhysicalExprPool *pexprs, PhysicalExpr *condition, PhysicalExpr *then,
                       PhysicalExpr *otherwise);
PhysicalExpr *pexpr_coalesce(PhysicalExprPool *pexprs, int count, PhysicalExpr *const *args);
PhysicalExpr *pexpr_call(PhysicalExprPool *pexprs, const RtFunction *function, Type type,
                         Place place, bool lenient, int count, PhysicalExpr *const *args);
/* A call that cannot fail, and gives a code of the dictionary of `coded`, or NULL. */
PhysicalExpr *pexpr_coding_call(PhysicalExprPool *pexprs, const RtFunction *function,
                                PhysicalType coded, int count, PhysicalExpr *const *args);

/* The narrowest physical type for a type's values in `range`. */
PhysicalType ptype_of(Type type, Range range, bool nullable);
/* A physical type for the values of both. Text stays coded only if both have the same
 * dictionary. */
PhysicalType ptype_union(PhysicalType a, PhysicalType b);

static inline bool pexpr_is_arithmetic(const PhysicalExpr *pexpr)
{
    return pexpr->kind >= PEXPR_ADD && pexpr->kind <= PEXPR_REMAINDER;
}

static inline bool pexpr_is_comparison(const PhysicalExpr *pexpr)
{
    return pexpr->kind >= PEXPR_EQUAL && pexpr->kind <= PEXPR_GREATER_EQUAL;
}

static inline bool pexpr_is_loop(const PhysicalExpr *pexpr)
{
    return pexpr->kind == PEXPR_FLAT_MAP || pexpr->kind == PEXPR_FOLD;
}
