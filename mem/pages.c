/* Maps and unmaps anonymous memory. */
#include "mem/pages.h"

#include <stdint.h>
#include <sys/mman.h>

void *pages_map(size_t size, bool huge)
{
    size = round_up(size, PAGE_BYTES);
    size_t slack = huge && size >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 0;
    char *mapped =
        mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    if (!slack)
        return mapped;

    /* Only an aligned range can be a huge page. */
    size_t before = -(uintptr_t)mapped % HUGE_PAGE_BYTES;
    if (before)
        munmap(mapped, before);
    munmap(mapped + before + size, slack - before);
    madvise(mapped + before, size, MADV_HUGEPAGE);
    return mapped + before;
}

void pages_unmap(void *pages, size_t size)
{
    munmap(pages, size);
}

void pages_discard(void *pages, size_t size)
{
    madvise(pages, size, MADV_DONTNEED);
}
