/* Asks the kernel for the cores, memory and disk that this process may use. */
#include "config/machine.h"

#include <glib.h>
#include <sched.h>
#include <stdbool.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

int machine_cores(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return (int)g_get_num_processors();
    return CPU_COUNT(&allowed);
}

/* Shortens a path to its parent, and "/a" to "". False once nothing is left. */
static bool climb(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}

static uint64_t least_limit_above(const char *root, const char *hierarchy, char *group,
                                  const char *file)
{
    uint64_t least = UINT64_MAX;
    do {
        g_autofree char *path = g_build_filename(root, hierarchy, group, file, NULL);
        g_autofree char *text = NULL;
        if (g_file_get_contents(path, &text, NULL, NULL) && g_ascii_isdigit(text[0]))
            least = MIN(least, g_ascii_strtoull(text, NULL, 10));
    } while (climb(group));
    return least;
}

uint64_t machine_cgroup_limit(const char *root)
{
    g_autofree char *path = g_build_filename(root, "proc/self/cgroup", NULL);
    g_autofree char *text = NULL;
    uint64_t least = UINT64_MAX;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return least;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3); /* id:controllers:group */
        if (g_strv_length(fields) != 3)
            continue;
        uint64_t limit = UINT64_MAX;
        if (fields[1][0] == '\0')
            limit = least_limit_above(root, "sys/fs/cgroup", fields[2], "memory.max");
        else if (strstr(fields[1], "memory"))
            limit =
                least_limit_above(root, "sys/fs/cgroup/memory", fields[2], "memory.limit_in_bytes");
        least = MIN(least, limit);
    }
    return least;
}

uint64_t machine_memory(void)
{
    uint64_t ram = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t limit = machine_cgroup_limit("/");
    return MIN(ram, limit);
}

uint64_t machine_free_disk(const char *path)
{
    g_autofree char *existing = g_strdup(path);
    struct statvfs disk;
    while (statvfs(*existing ? existing : "/", &disk) != 0)
        if (!climb(existing))
            return 0;
    return (uint64_t)disk.f_bavail * disk.f_frsize;
}
