/* `queryfs DATA_DIR MOUNTPOINT`: the daemon's life.
 *
 * In order: check the options and the mount point; fork; open the engine, whose threads and devices
 * would not survive a fork; mount; serve. The child keeps standard error until the kernel has made
 * contact, and the parent waits for that, so a failure to start is seen and has its status. */
#include "fusefs/command.h"
#include "fusefs/log.h"
#include "fusefs/mountpoint.h"
#include "fusefs/operations.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

enum { MOST_LAST_REQUESTS = 4096 };

typedef struct {
    const Config *config;
    Mount mount;
    struct fuse_cmdline_opts options;
    int parent; /* a pipe to the waiting parent, unless in the foreground */
} Daemon;

/* What fstab holds for mount(8), systemd or us alone, or means nothing here. libfuse refuses it. */
static bool is_for_mount_itself(const char *option)
{
    static const char *const patterns[] = {
        "defaults",  "auto",      "noauto",       "user",      "user=*",    "users", "nouser",
        "owner",     "group",     "nofail",       "_netdev",   "comment=*", "x-*",   "X-*",
        "*relatime", "*diratime", "*strictatime", "*lazytime", "nonempty"};
    for (size_t i = 0; i < G_N_ELEMENTS(patterns); i++)
        if (g_pattern_match_simple(patterns[i], option))
            return true;
    return false;
}

static bool has_option(const Arguments *arguments, const char *option)
{
    return g_ptr_array_find_with_equal_func(arguments->mount_options, option, g_str_equal, NULL);
}

static char *fuse_options(Daemon *daemon, const Arguments *arguments)
{
    char *list = NULL;
    g_autofree char *source = g_strconcat("fsname=", daemon->config->data_dir, NULL);
    fuse_opt_add_opt_escaped(&list, source);
    fuse_opt_add_opt(&list, "subtype=" MOUNT_SUBTYPE);
    /* They start as needed. With libfuse's ten, a slow DATA_DIR could take them all. */
    fuse_opt_add_opt(&list, "max_threads=256");
    for (guint i = 0; i < arguments->mount_options->len; i++) {
        const char *option = arguments->mount_options->pdata[i];
        if (!is_for_mount_itself(option))
            fuse_opt_add_opt_escaped(&list, option);
    }
    daemon->mount.tree.shared = has_option(arguments, "allow_other");
    /* Only then, since the kernel's checks cost a getattr at each open. */
    if (daemon->mount.tree.shared)
        fuse_opt_add_opt(&list, "default_permissions");
    return list;
}

/* libfuse has said which option it does not know. */
static bool new_session(Daemon *daemon, const Arguments *arguments, GError **error)
{
    g_autofree char *list = fuse_options(daemon, arguments);
    char *words[] = {"queryfs", "-o", list, NULL};
    struct fuse_args args = FUSE_ARGS_INIT(G_N_ELEMENTS(words) - 1, words);
    if (fuse_parse_cmdline(&args, &daemon->options) == 0)
        daemon->mount.session =
            fuse_session_new(&args, &mount_operations, sizeof mount_operations, &daemon->mount);
    fuse_opt_free_args(&args);
    daemon->options.foreground |= arguments->foreground;
    return daemon->mount.session ||
           error_set(error, ERROR_SETTING,
                     "-o: that is neither a mount option nor a setting\n"
                     "hint: a setting is section.key=value; a comma in a value is written \\,");
}

/* No sooner than this: to an automount, a process outside mount(8)'s group is one more client, and
 * would wait at the mount point for the very mount that it is making. */
static void detach(void *context)
{
    Daemon *daemon = context;
    if (daemon->options.foreground)
        return;
    setsid();
    log_take_libraries();
    syslog(LOG_INFO, "mounted %s on %s, with storage in %s", daemon->config->data_dir,
           daemon->config->mountpoint, daemon->config->storage_dir);
    g_autofree char *warnings = command_warnings(daemon->config, daemon->mount.tree.engine);
    log_lines(LOG_WARNING, warnings);
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; nothing >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    if (nothing > STDERR_FILENO)
        close(nothing);
    if (write(daemon->parent, "", 1) != 1)
        syslog(LOG_NOTICE, "the command that mounted %s was interrupted",
               daemon->config->mountpoint);
    close(daemon->parent);
}

/* A writer's close may still be in the kernel's queue when a signal ends the loop. */
static void answer_last_requests(struct fuse_session *session)
{
    struct fuse_buf request = {0};
    fuse_session_reset(session);
    fcntl(fuse_session_fd(session), F_SETFL, O_NONBLOCK);
    for (int i = 0; i < MOST_LAST_REQUESTS && fuse_session_receive_buf(session, &request) > 0; i++)
        fuse_session_process_buf(session, &request);
    free(request.mem);
}

/* 0 after an unmount; else a signal's number, or minus an errno. */
static int loop(Daemon *daemon)
{
    struct fuse_session *session = daemon->mount.session;
    struct fuse_loop_config *threads = fuse_loop_cfg_create();
    fuse_loop_cfg_set_clone_fd(threads, daemon->options.clone_fd);
    fuse_loop_cfg_set_max_threads(threads, daemon->options.max_threads);
    if (daemon->options.max_idle_threads != UINT_MAX) /* libfuse warns of its own default */
        fuse_loop_cfg_set_idle_threads(threads, daemon->options.max_idle_threads);
    int ending = fuse_session_loop_mt(session, threads);
    fuse_loop_cfg_destroy(threads);
    return ending;
}

static void log_ending(const char *mountpoint, int ending)
{
    if (ending < 0)
        syslog(LOG_ERR, "lost the mount on %s: %s", mountpoint, g_strerror(-ending));
    else if (ending > 0)
        syslog(LOG_INFO, "unmounted %s on SIG%s", mountpoint, sigabbrev_np(ending));
    else
        syslog(LOG_INFO, "unmounted %s", mountpoint);
}

static bool mount_and_serve(Daemon *daemon, const sigset_t *endings, GError **error)
{
    struct fuse_session *session = daemon->mount.session;
    Tree *tree = &daemon->mount.tree;
    if (fuse_session_mount(session, daemon->config->mountpoint) != 0)
        return error_set(
            error, ERROR_IO,
            "cannot mount on %s\nhint: a user needs fusermount3 (the package fuse3) and a folder "
            "that they may write, and a container needs CAP_SYS_ADMIN; `queryfs run` needs no "
            "mount",
            daemon->config->mountpoint);
    fuse_set_signal_handlers(session);
    pthread_sigmask(SIG_UNBLOCK, endings, NULL);
    int ending = loop(daemon);
    if (ending > 0)
        answer_last_requests(session);
    results_stop(tree->results);
    /* An unmount waits for every file to be closed, and then drops the closes that are queued. */
    if (ending == 0)
        saved_keep_drafts(tree->saved);
    fuse_session_unmount(session);
    fuse_remove_signal_handlers(session);
    if (!daemon->options.foreground)
        log_ending(daemon->config->mountpoint, ending);
    errno = -ending;
    return ending >= 0 || error_from_errno(error, "serve", daemon->config->mountpoint);
}

static bool serve_tree(Daemon *daemon, Scratch *scratch, const sigset_t *endings, GError **error)
{
    Tree *tree = &daemon->mount.tree;
    tree->mounted_ns = g_get_real_time() * 1000;
    tree->results = results_new(tree->engine, scratch);
    tree->saved = saved_new(tree->engine, scratch, tree->results, error);
    bool served = false;
    if (tree->saved) {
        tree->columns = columns_new(tree->engine);
        daemon->mount.nodes = nodes_new();
        served = mount_and_serve(daemon, endings, error);
        nodes_free(daemon->mount.nodes);
        columns_free(tree->columns);
        saved_free(tree->saved);
    }
    results_free(tree->results);
    return served;
}

static int run_daemon(Daemon *daemon)
{
    g_autoptr(GError) error = NULL;
    sigset_t endings;
    log_open(daemon->options.foreground);
    Engine *engine = daemon->mount.tree.engine =
        command_open_engine(daemon->config, &endings, &error);
    if (!engine)
        return command_report(error);
    Scratch *scratch = scratch_new(daemon->config->storage_dir, &error);
    bool served = scratch && serve_tree(daemon, scratch, &endings, &error);
    if (scratch)
        scratch_free(scratch);
    engine_close(engine);
    return served ? STATUS_DONE : command_report(error);
}

static int await_child(pid_t child, int pipe)
{
    char usable = 0;
    int status = 0;
    if (read(pipe, &usable, 1) == 1)
        return STATUS_DONE;
    if (waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) != 0)
        return WEXITSTATUS(status);
    fprintf(stderr, "queryfs: the daemon ended as it started%s%s\n",
            WIFSIGNALED(status) ? ": " : "",
            WIFSIGNALED(status) ? g_strsignal(WTERMSIG(status)) : "");
    return STATUS_FAILED;
}

/* Returns in both processes. */
static int run_in_background(Daemon *daemon)
{
    g_autoptr(GError) error = NULL;
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) {
        error_from_errno(&error, "start", "the daemon");
        return command_report(error);
    }
    close(ends[child ? 1 : 0]);
    if (child)
        return await_child(child, ends[0]);
    daemon->parent = ends[1];
    if (chdir("/") == 0)
        return run_daemon(daemon);
    error_from_errno(&error, "detach", "the daemon");
    return command_report(error);
}

int command_mount(const Arguments *arguments, Config *config)
{
    g_autoptr(GError) error = NULL;
    Daemon daemon = {.config = config, .mount = {.usable = detach, .context = &daemon}};
    if (!new_session(&daemon, arguments, &error))
        return command_report(error);
    config->mountpoint =
        mountpoint_prepare(arguments->operand, config, has_option(arguments, "nonempty"), &error);
    int status = !config->mountpoint         ? command_report(error)
                 : daemon.options.foreground ? run_daemon(&daemon)
                                             : run_in_background(&daemon);
    fuse_session_destroy(daemon.mount.session);
    return status;
}
