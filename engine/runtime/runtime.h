/* The functions that kernels call. All have one signature, so the emitter and constant folding need
 * to know nothing of any one of them.
 *
 * The .c files of this folder are freestanding (no library calls, no mutable globals, no division
 * of Int128 and no conversion between Int128 and double), and are compiled twice: into the program,
 * and to bitcode that is linked into GPU kernels. Those of host/ may use any library; a step that
 * calls one stays on the CPU. */
#pragma once

#include "engine/types/type.h"

typedef enum {
    RT_OK,
    RT_NULL,                      /* the result is NULL */
    RT_FAILED,                    /* see rt_fail */
    RT_NEED_SCRATCH,              /* see rt_scratch; the row is tried again with more */
    RT_STOPPED = RT_NEED_SCRATCH, /* see rt_continues; the caller tells the two apart */
} RtStatus;

/* What host functions keep from row to row. Each makes its own when it first needs it. */
enum { RT_CACHE_PATTERNS, RT_CACHE_ZONES, RT_CACHE_TEXTS, RT_CACHE_CHECKSUM, RT_CACHES };

typedef struct {
    void *data;
    void (*free)(void *data);
} RtCache;

/* The state of one thread. */
typedef struct {
    char *scratch; /* for text results; emptied before each row */
    int64_t scratch_used, scratch_size;
    int64_t scratch_wanted;
    const char *failure;
    Text culprit;
    RtCache caches[RT_CACHES];
    /* Whether `owner` still wants the result. May be NULL. */
    bool (*continues)(void *owner);
    void *owner;
    int64_t steps; /* see rt_spend */
} RtContext;

/* No argument is NULL: a NULL argument makes the result NULL without a call. A text result may
 * point into an argument or into scratch. An exact result must be within its type's range. */
typedef RtStatus RtFunc(RtContext *context, Datum *result, const Datum *args);

typedef struct {
    const char *symbol;
    RtFunc *call;
    bool can_fail;    /* may return RT_FAILED */
    bool can_be_null; /* may return RT_NULL */
    bool keeps_order; /* a greater first argument never gives less */
    int64_t min, max; /* bounds of an exact result, where min < max */
} RtFunction;

/* As in `RT_FUNCTION(rt_month, .min = 1, .max = 12)`. */
#define RT_FUNCTION(function, ...) {.symbol = #function, .call = function, __VA_ARGS__}

static inline void rt_free_caches(RtContext *context)
{
    for (RtCache *cache = context->caches; cache < context->caches + RT_CACHES; cache++)
        if (cache->data)
            cache->free(cache->data);
}

/* `cause` is a string constant, or lives in the context's cache. `culprit`, unless its bytes are
 * NULL, is quoted after it. */
static inline RtStatus rt_fail(RtContext *context, const char *cause, Text culprit)
{
    context->failure = cause;
    context->culprit = culprit;
    return RT_FAILED;
}

/* A kernel checks for cancellation only between batches and before a call on long text, so a
 * function that can be slow on one row calls this. On false it returns RT_STOPPED. */
static inline bool rt_continues(const RtContext *context)
{
    return !__STDC_HOSTED__ || !context->continues || context->continues(context->owner);
}

/* An amortised rt_continues, for inner loops and for work that grows faster than the arguments. A
 * step is about one character examined. Steps add up across rows, and only every so many cause a
 * check. */
static inline bool rt_spend(RtContext *context, int64_t steps)
{
    enum { BETWEEN_ASKINGS = 64 << 10 };
    if (!__STDC_HOSTED__ || !context->continues || (context->steps += steps) < BETWEEN_ASKINGS)
        return true;
    context->steps = 0;
    return rt_continues(context);
}

/* Reserves room for a result. If this gives NULL, the caller returns RT_NEED_SCRATCH. */
static inline char *rt_scratch(RtContext *context, int64_t size)
{
    enum { SLOW_TO_FILL = 16 << 10 };
    if (size > context->scratch_size - context->scratch_used ||
        (size >= SLOW_TO_FILL && !rt_continues(context))) {
        context->scratch_wanted = context->scratch_used + size;
        return NULL;
    }
    context->scratch_used += size;
    return context->scratch + context->scratch_used - size;
}
