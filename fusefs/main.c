/* queryfs: reads the command line and the settings, and runs the command. */
#include "fusefs/command.h"

#include <stdio.h>

#define VERSION "0.1.0"

static int dispatch(const Arguments *arguments)
{
    if (arguments->command >= COMMAND_HELP) {
        if (arguments->command == COMMAND_HELP)
            arguments_print_help();
        else
            puts("queryfs " VERSION);
        return fflush(stdout) == 0 ? STATUS_DONE : STATUS_FAILED;
    }
    if (arguments->command == COMMAND_AUDIT)
        return command_audit(arguments);
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = config_load(arguments->data_dir, arguments->config_file,
                                           (const char *const *)arguments->settings->pdata, &error);
    if (!config)
        return command_report(error);
    if (arguments->command == COMMAND_MOUNT)
        return command_mount(arguments, config);
    if (arguments->command == COMMAND_WORKER)
        return command_worker(config);
    return command_run(arguments, config);
}

int main(int argc, char **argv)
{
    Arguments arguments;
    g_autoptr(GError) error = NULL;
    int status = STATUS_USAGE;
    if (arguments_parse(argc, argv, &arguments, &error))
        status = dispatch(&arguments);
    else
        fprintf(stderr, "queryfs: %s\nhint: see `queryfs --help`\n", error->message);
    arguments_clear(&arguments);
    return status;
}
