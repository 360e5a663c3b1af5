/* The code cache: compiled kernels by the hash of their IR, least recently used out first. Its
 * entries are secondary memory. Safe from any thread. */
#pragma once

#include "engine/codegen/backend.h"
#include "engine/codegen/kernel.h"

typedef struct CodeCache CodeCache;

typedef struct {
    uint64_t low, high;
} CodeKey;

/* Made with g_new0, and freed by the cache's last release. */
typedef struct Code {
    CodeKey key;
    Target target;
    bool is_final; /* compiling it again would gain nothing */
    size_t size;
    LLVMOrcResourceTrackerRef loaded; /* may be NULL */
    DeviceKernel *device_kernel;      /* may be NULL */
    void **functions;
    _Atomic int64_t work; /* the tuples of all its runs */

    /* The rest is the cache's. */
    atomic_int references;
    GList recency;
} Code;

CodeCache *code_cache_new(Backend *backend, MemManager *memory, int capacity);
void code_cache_free(CodeCache *cache);
CodeCacheStats code_cache_stats(CodeCache *cache);

/* The caller releases what it finds, and what it adds. */
Code *code_cache_find(CodeCache *cache, CodeKey key);
/* Replaces any code of the same key. Without the memory, the code is not kept past its release. */
void code_cache_add(CodeCache *cache, Code *code);
void code_cache_release(CodeCache *cache, Code *code);
/* Frees code that was never added. */
void code_free(Backend *backend, Code *code);
