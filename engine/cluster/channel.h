/* How a task is handed to another process: by a coordinator to its bridge, and by the bridge's
 * actor to a worker. bridge.py speaks the same protocol.
 *
 * The server's standard input is a SOCK_SEQPACKET socket, and it ends when that is closed. A call
 * is one message there, "SLOT SLOTS" or CHANNEL_COUNT, with three descriptors. The server reads the
 * task from one and writes its result to another. When that is whole, it sends one message on the
 * third, which is the call's own socket. Closing that socket cancels the call.
 *
 *   done                  failed
 *   where it ran          where it ran
 *   its plan ...          the error ...
 */
#pragma once

#include "config/error.h"

#define CHANNEL_COUNT "count" /* answered, in place of a plan, with the number of workers */
#define CHANNEL_DONE "done"
#define CHANNEL_FAILED "failed"

enum { CHANNEL_REPLY_FD, CHANNEL_TASK_FD, CHANNEL_RESULT_FD, CHANNEL_FDS };
enum { CHANNEL_MAX_CALL = 64, CHANNEL_MAX_REPLY = 64 << 10 };

/* Never waits. False, with errno, if it was not sent. */
bool channel_send(int socket, const char *call, const int fds[CHANNEL_FDS]);
/* False once the socket is closed, or brings what is no call. */
bool channel_receive(int socket, char call[CHANNEL_MAX_CALL], int fds[CHANNEL_FDS]);

/* A hash of this process's program file, in hexadecimal. A worker sends it before anything else:
 * tasks are raw structures and plans are made twice, so both ends must run the very same program.
 */
char *channel_identity(GError **error);
