#include "engine/cluster/channel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <xxhash.h>

enum { FDS_BYTES = CHANNEL_FDS * sizeof(int) };

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(FDS_BYTES)];
} Rights;

static struct msghdr message_of(struct iovec *text, Rights *rights)
{
    return (struct msghdr){
        .msg_iov = text, .msg_iovlen = 1, .msg_control = rights, .msg_controllen = sizeof *rights};
}

bool channel_send(int socket, const char *call, const int fds[CHANNEL_FDS])
{
    Rights rights = {.bytes = {0}};
    rights.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(FDS_BYTES), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), fds, FDS_BYTES);
    struct iovec text = {(char *)call, strlen(call)};
    struct msghdr message = message_of(&text, &rights);
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

bool channel_receive(int socket, char call[CHANNEL_MAX_CALL], int fds[CHANNEL_FDS])
{
    Rights rights = {.bytes = {0}};
    struct iovec text = {call, CHANNEL_MAX_CALL - 1};
    struct msghdr message = message_of(&text, &rights);
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (length <= 0 || rights.header.cmsg_len != CMSG_LEN(FDS_BYTES))
        return false;
    call[length] = '\0';
    memcpy(fds, CMSG_DATA(&rights.header), FDS_BYTES);
    return true;
}

char *channel_identity(GError **error)
{
    enum { BLOCK_BYTES = 1 << 20 };
    static const char PROGRAM[] = "/proc/self/exe";
    g_autofree char *block = g_malloc(BLOCK_BYTES);
    int fd = open(PROGRAM, O_RDONLY | O_CLOEXEC);
    uint64_t hash = 0;
    ssize_t got = -1;
    while (fd >= 0 && (got = read(fd, block, BLOCK_BYTES)) > 0)
        hash = XXH3_64bits_withSeed(block, (size_t)got, hash);
    if (got < 0)
        error_from_errno(error, "read", PROGRAM);
    if (fd >= 0)
        close(fd);
    return got < 0 ? NULL : g_strdup_printf("%016" PRIx64, hash);
}
