/* The contract between generated kernels and the code that runs them. Freestanding.
 *
 * A kernel never blocks or allocates. When it needs a resource it returns a status that says which.
 * Its cursor then rests on the current tuple, which has had no effect yet, so the caller can supply
 * the resource and call again. */
#pragma once

#include "engine/runtime/runtime.h"
#include "engine/types/physical_type.h"

typedef enum {
    KERNEL_OK,
    KERNEL_FAILED,       /* see `failure` */
    KERNEL_NEED_SCRATCH, /* see the context's scratch_wanted */
    KERNEL_NEED_PAGE,    /* `starved` needs `wanted` bytes */
    KERNEL_NEED_SLOTS,   /* the group table is as full as it may be */
} KernelStatus;

/* A hash's lowest bit is set, so that it is never 0. Tables keep its lowest 16 as a tag, in the
 * bits that a pointer leaves free. */
enum { POINTER_BITS = 48 };
#define POINTER_MASK (((uint64_t)1 << POINTER_BITS) - 1)

/* The state that one worker's kernels share. */
typedef struct {
    const void *const *columns; /* the source: a chunk for each column, or its rows */
    int64_t position;           /* of the source's row 0 */
    PageCursor *cursors;        /* one for each partition */
    uint64_t partition_mask;
    PageCursor heap; /* for the text of aggregate states */
    uint64_t *slots; /* the group table: tagged pointers to rows, probed linearly */
    uint64_t slot_shift, slot_mask;
    int64_t slot_room;           /* groups that may still be added */
    int64_t bypasses_slots;      /* if not 0, every tuple becomes a partial group */
    uint8_t *cells;              /* an array of groups, which takes the place of the slots */
    int64_t first_cell;          /* the keys' index of cell 0 */
    int64_t next_cell, end_cell; /* what is left of a sweep over cells */
    const uint8_t *cutoff;

    PageCursor *starved;
    int64_t wanted;
    const void *failure; /* a Failure */
    RtContext context;
} KernelFrame;

enum {
    BATCH_ROWS = 1024,
    /* Room to prefetch past the end. It also staggers the streams across cache sets. */
    BATCH_SLACK = 24,
    BATCH_STRIDE = BATCH_ROWS + BATCH_SLACK,
    VECTOR_LANES = 64,
};

/* Tuples on their way from one stage of a CPU kernel to the next. Stream 0 holds indexes into the
 * source, and the others pointers to rows. The first stage's input has no streams: its tuples are
 * the indexes themselves. */
typedef struct {
    int64_t cursor, count; /* a stage takes the tuples from cursor to count */
    uint8_t *chain;        /* where a probe stopped among the cursor's candidates, or NULL */
    int64_t matched;       /* whether it had found a match by then */
    uint64_t streams[][BATCH_STRIDE];
} Batch;

/* Takes tuples from `in` and appends to `out`. It may return KERNEL_OK early, because `out` is full
 * or so that the caller can check for cancellation. `arguments` holds the kernel's literals and
 * pointers. */
typedef KernelStatus KernelStage(KernelFrame *frame, const uint64_t *arguments, Batch *in,
                                 Batch *out);

/* Merges the aggregate states at `from` into those at `into`, which may then refer to its text. */
typedef KernelStatus KernelMerge(KernelFrame *frame, const uint64_t *arguments, void *into,
                                 const uint8_t *from);

/* The rows of a sorted result are reached through an array of these. */
typedef struct {
    uint64_t key;
    uint8_t *row;
} SortEntry;

/* One word of a rank bitmap: which of 32 keys are present, and how many keys precede them. */
typedef struct {
    uint32_t bits, rank;
} RankWord;

/* The rank of the first key from `offset` on. Ranks may have gaps, but rise with every key. */
static inline uint32_t rank_at(const RankWord *words, uint64_t offset)
{
    RankWord word = words[offset / 32];
    return word.rank + (uint32_t)__builtin_popcount(word.bits & ((1U << offset % 32) - 1));
}

/* A node in the search tree of a range join, followed by its step's RangeSummary fields. A probe
 * needs no stack: it goes on to `skip` if the summaries rule out the subtree, and otherwise tests
 * `row` and goes on to `next`. Either is NULL at the end. The `skip` of a root is the tree of
 * another key in the same chain. */
typedef struct RangeNode {
    const struct RangeNode *next; /* in preorder; it lies where a row has its link */
    const struct RangeNode *skip;
    const uint8_t *row;
} RangeNode;

/* How a probe finds the chain of rows that may match. A ranked index has one chain for each key
 * that is present, at the key's rank; a hashed one has tagged chains, at hash >> shift. */
typedef struct {
    bool ranked;
    bool has_trees; /* hashed, and its chains are of RangeNodes */
    bool unique;    /* ranked, and no chain is longer than one row */
    int bitmap_key; /* the key that `words` is for, if it is not NULL; a hashed index may have it
                       too */
    int64_t min_key;
    uint64_t key_span; /* keys from min_key + key_span on are absent, and that one has a word */
    double density;    /* the share of those keys that are present */
    const RankWord *words;
    const uint64_t *directory;
    int64_t shift;
    int64_t is_last; /* no later block of rows could hold a match */
    const uint8_t *null_row;
} JoinIndex;

/* The bit that a row sets in the tag of its chain. */
static inline uint64_t join_tag(uint64_t hash)
{
    return (uint64_t)1 << (POINTER_BITS + (hash >> 1 & 15));
}

/* A text that an aggregate keeps, in a buffer on the frame's heap. */
typedef struct {
    TextField text;
    uint32_t capacity;
} TextState;

/* All the buffers that a TextState has used add up to less than this many times its length. */
enum { TEXT_STATE_GROWTH = 4 };

/* Makes the state its first `keep` bytes and then `bytes`. If that does not fit, it takes a buffer
 * of twice the size from `heap`, which must have the room. */
void kernel_state_text(PageCursor *heap, TextState *state, int64_t keep, const char *bytes,
                       int64_t length);

int32_t kernel_text_equal(const char *a, const char *b, int64_t length);
int32_t kernel_text_compare(const char *a, int64_t a_length, const char *b, int64_t b_length);
uint64_t kernel_text_hash(const char *bytes, int64_t length);

#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* The parts of string_agg: (text, text), (text) and (text, bytes). */
RtFunc kernel_join_texts, kernel_count_bytes, kernel_skip_bytes;
