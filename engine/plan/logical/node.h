/* The relational plan: a tree of nodes in the query's arena.
 *
 * Columns have no order. A node "offers" a set of columns (node_columns), and those that are not
 * read above it are never computed or stored. The row order of a SCAN, VALUES, SORT or UNION_ALL is
 * kept through FILTER, MAP, LIMIT, SHARED and the left input of a join that builds its right. */
#pragma once

#include "engine/base/share.h"
#include "engine/plan/logical/expr.h"

typedef struct Node Node;
typedef ARRAY(Node *) NodeList;

typedef enum {
    NODE_SCAN,      /* offers `columns` */
    NODE_VALUES,    /* offers `columns` */
    NODE_FILTER,    /* offers its input's */
    NODE_MAP,       /* offers its input's and `columns`, which are `exprs` of the input's */
    NODE_JOIN,      /* see JoinKind */
    NODE_AGGREGATE, /* offers `columns`, which are the keys `exprs`, and the calls' results */
    NODE_WINDOW,    /* offers its input's and the calls' results; partitioned by `exprs` */
    NODE_SORT,      /* offers its input's */
    NODE_LIMIT,     /* offers its input's */
    /* Repeats each input row, as unnest and series do: once for each element of the array exprs[0],
     * or that many times if it is an INTEGER. Offers its input's and `columns`, which are the
     * number of the repeat, from 1, and for an array the element, as an array of one. */
    NODE_EXPAND,
    NODE_UNION_ALL, /* offers `columns`; input i gives them as sources[i] */
    NODE_SHARED,    /* offers `columns`, which are `shared->columns` under new identities */
    NODE_GATHER,    /* offers `columns` of its input, which runs for each shard: see shard.h */
    /* Offers `columns`: the rows of inputs[0], and of inputs[1] for as long as that makes any.
     * `exprs` has the columns' values over each input in turn. */
    NODE_RECURSE,
    NODE_WORKING, /* offers `columns`: the rows that a RECURSE above it has last added */
} NodeKind;

/* inputs[0] is the left and inputs[1] the right. Two rows match if all conditions are true. In the
 * binder's plan the right may be correlated: it may read columns of the left, or of the left of any
 * join above. Decorrelation removes that. */
typedef enum {
    JOIN_INNER, /* these four offer the columns of both sides */
    JOIN_LEFT,
    JOIN_FULL,
    JOIN_SINGLE, /* LEFT, but a second match for a left row is an error at `place` */
    JOIN_SEMI,   /* these three offer the left's */
    JOIN_ANTI,
    JOIN_MARK, /* every left row, and `mark`: whether it has a match; never NULL */
} JoinKind;

/* SQL's aggregates are all reduced to these: avg is SUM over COUNT, bool_and is MIN, and FILTER is
 * a CASE around an argument. Unless noted, rows with a NULL argument are skipped. The result for no
 * rows is NULL, except for COUNT. */
typedef enum {
    AGGREGATE_COUNT, /* of one argument or none */
    AGGREGATE_SUM,   /* the result is DECIMAL for INTEGER, else of the argument's type */
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_ARG_MIN, /* args[0], NULL or not, of a row with the least args[1] */
    AGGREGATE_ARG_MAX,
    AGGREGATE_COMOMENT, /* of two doubles: the sum of (x - mean x) * (y - mean y) */
    AGGREGATE_CONCAT,   /* of texts or arrays args[0], in input order, with args[1] between */
} AggregateKind;

enum { REAL_SUM_PARTS = 2, COMOMENT_PARTS = 4 };

typedef struct {
    AggregateKind kind;
    ExprList args;
    bool distinct; /* only in the binder's plan: distinct.c makes it a second grouping */
    /* Shards send the whole state of a COMOMENT or of a SUM of doubles, as one call for each part.
     * Part 0 is the result. A call that `merges` takes all the parts as its arguments. */
    int part;
    bool merges;
    Column *result;
    Place place;
} AggregateCall;

typedef struct {
    Expr *expr;
    bool descending;
    bool nulls_first;
} SortKey;

typedef ARRAY(SortKey) SortKeyList;
typedef ARRAY(AggregateCall) AggregateList;

typedef enum {
    BOUND_UNBOUNDED,
    BOUND_ROWS,  /* `offset` rows after the current one; negative is before */
    BOUND_PEERS, /* `offset` groups of peers after the current one: 0 is RANGE's CURRENT ROW */
    /* A RANGE offset: the frame ends where the single order key reaches `value`, such as key - 3.
     * If `value` is NULL, it ends at the current row's peers. */
    BOUND_VALUE,
} BoundKind;

typedef struct {
    BoundKind kind;
    int64_t offset;
    Expr *value;
} FrameBound;

typedef enum {
    WINDOW_ROW_NUMBER, /* these three and NTILE are INTEGER */
    WINDOW_RANK,       /* see window_is_for_percentile */
    WINDOW_DENSE_RANK,
    WINDOW_PERCENT_RANK, /* these two are DOUBLE */
    WINDOW_CUME_DIST,
    WINDOW_NTILE,      /* (buckets) */
    WINDOW_LEAD,       /* (value, rows ahead, default); lag counts backwards */
    WINDOW_NTH_VALUE,  /* (value, n) of the frame; first_value has n = 1 */
    WINDOW_LAST_VALUE, /* (value) of the frame */
    WINDOW_AGGREGATE,  /* `aggregate` of `args` over the frame; never CONCAT */
    WINDOW_CONCAT,     /* as AGGREGATE_CONCAT, over the frame */
    /* The holistic ones, over the frame's values of args[0] that are not NULL: */
    WINDOW_COUNT_DISTINCT,
    WINDOW_SUM_DISTINCT,
    WINDOW_MODE,     /* the first, in sorted order, of the most frequent */
    WINDOW_QUANTILE, /* (value, fraction): percentile_disc */
    /* percentile_cont interpolates between two values, by a share that has the fraction's type. */
    WINDOW_QUANTILE_BEFORE,
    WINDOW_QUANTILE_AFTER,
    WINDOW_QUANTILE_SHARE,
} WindowKind;

static inline bool window_has_frame(WindowKind kind)
{
    return kind >= WINDOW_NTH_VALUE;
}

static inline bool window_is_holistic(WindowKind kind)
{
    return kind >= WINDOW_COUNT_DISTINCT;
}

/* GROUP is the row and its peers, and TIES the peers alone. */
typedef enum { EXCLUDE_NONE, EXCLUDE_CURRENT_ROW, EXCLUDE_GROUP, EXCLUDE_TIES } FrameExclusion;

typedef struct {
    WindowKind kind;
    AggregateKind aggregate;
    ExprList args;
    FrameBound start, end; /* both included */
    FrameExclusion exclusion;
    bool descending; /* the order of the values, for the mode and quantiles */
    Column *result;
    Place place;
} WindowCall;

typedef ARRAY(WindowCall) WindowList;

/* Such a rank has a constant DOUBLE as its argument, which is the fraction of a percentile. It is
 * read only by aggregates above, to find the last value up to that percentile's rank. */
static inline bool window_is_for_percentile(const WindowCall *call)
{
    return call->kind == WINDOW_RANK && call->args.count > 0;
}

/* The rows of each partition whose row_number, rank or dense_rank is at most `count`. */
typedef struct {
    int count;
    WindowKind by;
} PartitionTopN;

enum { MAX_TOP_N = 1000 }; /* its highest count */

/* A subplan that runs once however many SHARED nodes read it. It reads no outer column. */
typedef struct {
    const char *name;
    Node *root;
    ColumnList columns;
    int readers;       /* counted by the optimiser */
    bool is_recursive; /* it has a RECURSE, which must never be copied */
} SharedPlan;

struct Node {
    NodeKind kind;
    NodeList inputs;
    ColumnList columns;
    ExprList exprs;
    /* FILTER and JOIN: all must be true. One that can fail runs only on rows that passed those
     * before it. */
    ExprList conditions;
    double estimated_rows;
    Place place;

    const Table *table; /* SCAN; each column's `origin` is one of its columns */
    Share share;        /* SCAN: the rows that it reads. GATHER: `count` is that of its shards */
    int partial; /* GATHER: if not 0, it has no input and reads this result; see incremental.h */
    bool remote; /* GATHER: its shards run on the cluster */

    /* VALUES: `exprs` holds constants, row after row. There may be no rows, or no columns. */
    int row_count;

    bool keeps_empty; /* EXPAND: a row with no repeats stays, with NULL in `columns` */

    JoinKind join;
    Column *mark;
    Expr *guard;          /* from the binder, or NULL: the subquery is needed only where true */
    bool build_left;      /* which input is the build side; never the left for SINGLE */
    bool is_subquery;     /* the user wrote no join, so expects the left's row order */
    bool searches_ranges; /* set by the optimiser: see range_condition.h */

    AggregateList aggregates; /* with no keys there is always one row */
    WindowList windows;
    SortKeyList order;           /* SORT and WINDOW */
    double estimated_partitions; /* WINDOW */
    PartitionTopN top_n;         /* WINDOW: if its count is set, the other rows may be dropped */
    bool is_selection;           /* WINDOW: it may drop the rows that its percentiles do not read */

    int64_t offset, limit; /* LIMIT; a negative limit is none */

    ColumnList *sources; /* UNION_ALL; of the same types as `columns` */
    SharedPlan *shared;

    int recursion; /* the same in a RECURSE and in its WORKING nodes */
    bool distinct; /* RECURSE: a row that it has already is not added again */
};

typedef struct {
    Node *root;
    ColumnList outputs; /* may name a column twice */
    const char **names; /* the header */
} Plan;

/* `left` and `right` may be NULL. */
Node *node_new(Arena *arena, NodeKind kind, Node *left, Node *right);
/* The columns that `node` offers, in a new list. */
ColumnList node_columns(Arena *arena, const Node *node);
/* A node passes on the columns of this many of its first inputs, and then adds its own. */
int node_passed_inputs(const Node *node);
void node_add_own_columns(Arena *arena, const Node *node, ColumnList *columns);
