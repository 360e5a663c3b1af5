/* The CPU's loop driver, shared by its files.
 *
 * A pipeline becomes a chain of stages, each a tight loop over a batch of tuples. Columns are
 * materialised late: a tuple holds only the source's row index and pointers to the rows that it
 * matched, and a column is fetched in the stage that uses it. */
#pragma once

#include "engine/codegen/emit/emitter.h"

typedef enum {
    STAGE_VECTOR, /* simple conditions on the source's chunks, 64 rows at a time */
    STAGE_REDUCE, /* the same, and then the sink of a grouping with very few groups */
    STAGE_SEARCH, /* one LIKE, for a whole range of the source's rows */
    STAGE_FILTER,
    STAGE_EXPAND,
    STAGE_MEMBER, /* tests a key against a join index's bitmap */
    STAGE_HASH,   /* hashes keys, and prefetches their bucket */
    STAGE_LOOKUP, /* finds a probe's hash chain, and prefetches its head */
    STAGE_MATCH,  /* walks that chain */
    STAGE_SINK,
} StageKind;

typedef struct {
    StageKind kind;
    const Operator *op; /* NULL for the sink and its hash */
    PhysicalExprList conditions;
    bool hashed;     /* a STAGE_HASH came just before */
    bool settles;    /* LOOKUP: the chain's head is the match, and no STAGE_MATCH follows */
    bool counts;     /* its output count is that of its operator */
    bool is_thinned; /* bitmap filters of later probes were applied before it */
    uint32_t streams_in, streams_out;
    bool prefetches;             /* STAGE_MATCH: the text of later candidates' keys */
    PhysicalExprList prefetched; /* chunks that no earlier stage reads */
} StagePlan;

typedef ARRAY(StagePlan) StagePlans;

static inline bool stage_is_vector(const StagePlan *stage)
{
    return stage->kind == STAGE_VECTOR || stage->kind == STAGE_REDUCE;
}

/* Whether it can be emitted for a vector of rows. */
bool pexpr_vectorises(const PhysicalExpr *pexpr);
bool state_vectorises(const State *state);

StagePlans stages_plan(Arena *arena, const KernelSpec *spec);
/* The stage's estimated selectivity, given the number of `tuples` that reach it. */
double stage_yield(const KernelSpec *spec, const StagePlan *stage, double tuples);

/* The keys and states that the sink of a GROUP step sees. */
static inline bool spec_is_merge(const KernelSpec *spec)
{
    return spec->pipeline == spec->step->merge;
}

static inline PhysicalExprList spec_keys(const KernelSpec *spec)
{
    return spec_is_merge(spec) ? spec->step->merge_keys : spec->step->key_exprs;
}

static inline StateList spec_states(const KernelSpec *spec)
{
    return spec_is_merge(spec) ? spec->step->merge_states : spec->step->states;
}

static inline bool spec_groups_in_array(const KernelSpec *spec)
{
    return spec->grouping == GROUP_IN_ARRAY || spec->grouping == GROUP_IN_WINDOW;
}

/* The loop of one stage. */
typedef struct {
    const StagePlan *plan;
    Ir in, out;
    Ir produced; /* a variable: the number of tuples in `out` */
    Loop loop;
} StageLoop;

/* One stream of the input tuple `ahead` places after the current one; at most BATCH_SLACK. */
Ir stage_peek(Emitter *e, const StageLoop *stage, int stream, int ahead);
/* Appends the current tuple to the output if `keep` is true. A NULL `keep` always appends. */
void stage_emit(Emitter *e, const StageLoop *stage, Ir keep);
/* These two are for a stage that makes many tuples of one. The first gives a variable that is saved
 * at `offset` in the input batch between calls. The second returns to the caller if the output is
 * full, or after enough rounds that a cancellation should be checked. */
Ir stage_resumable(Emitter *e, const StageLoop *stage, int64_t offset);
void stage_pause_if_due(Emitter *e, const StageLoop *stage);

/* The stages' loop bodies, each for the current tuple. */
void emit_expand(Emitter *e, const StageLoop *stage);
void emit_member(Emitter *e, const StageLoop *stage);
void emit_probe_hash(Emitter *e, const StageLoop *stage);
void emit_lookup_chain(Emitter *e, const StageLoop *stage);
void emit_match(Emitter *e, const StageLoop *stage);
void emit_group_hash(Emitter *e, const StageLoop *stage);
void emit_group(Emitter *e, const StageLoop *stage);
void emit_group_in_array(Emitter *e);
void emit_partition_top_n(Emitter *e, const StageLoop *stage);

/* Aggregates the rows of the current vector whose bits are set in `passed`, and counts them as the
 * stage's output. */
void emit_vector_groups(Emitter *e, const StageLoop *stage, Ir passed);
/* The row of a grouping that has no keys. */
Ir emit_only_group(Emitter *e);
void emit_merge_into_cell(Emitter *e, Ir index, const StateValue *values);
/* Emits a function for each ArraySweep. */
void emit_array_sweeps(Emitter *e);

/* Emits a whole stage as one call to a loop that is built into the program. */
void emit_ready_stage(Emitter *e, const void *loop, const void *arguments,
                      const PhysicalExpr *chunk);
void emit_search(Emitter *e, const StagePlan *plan);
/* Whether selection_simd.h can test the probe's keys against its bitmap. */
bool has_ready_member(const KernelSpec *spec, const Operator *probe);
/* Emits a STAGE_MEMBER that way. Returns false if that cannot be done. */
bool emit_ready_member(Emitter *e, const StagePlan *plan, bool is_first);

/* A lookup of the current tuple's keys in the worker's hash table. The keys must have been
 * emitted. */
typedef struct {
    Ir hash;
    Ir row;       /* the row that was found; valid in the current block */
    Block absent; /* runs on a miss; the caller fills it */
    Ir slot, tag;
} SlotSearch;

/* `stored` gives the key slots of the table's rows. */
SlotSearch emit_slot_search(Emitter *e, const StageLoop *stage, SlotList stored);
/* After a miss: inserts `row` into the table. */
void emit_fill_slot(Emitter *e, const SlotSearch *search, Ir row);

/* Prefetches the text of the keys of the row at `address`, an integer that may be 0. Text lies
 * apart from its row, so comparing a key would otherwise miss the cache a second time. */
void emit_prefetch_texts(Emitter *e, Ir address, SlotList keys);

static inline bool has_plain_text(PhysicalExprList pexprs)
{
    ARRAY_EACH (pexpr, pexprs)
        if (ptype_is_plain_text(&(*pexpr)->ptype))
            return true;
    return false;
}
