/* programs NAME ARGUMENT...
 *
 * The bundle's three programs as one, so that it carries LLVM once. The Makefile renames each main.
 */
#include <stdio.h>
#include <string.h>

typedef int Main(int argc, char **argv);
Main queryfs_main, sqltest_main, gpubench_main;

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        Main *run;
    } PROGRAMS[] = {
        {"queryfs", queryfs_main}, {"sqltest", sqltest_main}, {"gpubench", gpubench_main}};
    for (size_t i = 0; argc > 1 && i < sizeof PROGRAMS / sizeof *PROGRAMS; i++)
        if (strcmp(argv[1], PROGRAMS[i].name) == 0)
            return PROGRAMS[i].run(argc - 1, argv + 1);
    fputs("usage: programs queryfs|sqltest|gpubench ARGUMENT...\n", stderr);
    return 2;
}
