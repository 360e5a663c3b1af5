#include "config/error.h"

#include <errno.h>

static GQuark domain(void)
{
    return g_quark_from_static_string("queryfs");
}

bool error_set(GError **error, ErrorKind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(domain(), kind, format, arguments));
    va_end(arguments);
    return false;
}

bool error_from_errno(GError **error, const char *verb, const char *path)
{
    return error_set(error, ERROR_IO, "cannot %s %s: %s", verb, path, g_strerror(errno));
}

bool error_is(const GError *error, ErrorKind kind)
{
    return g_error_matches(error, domain(), kind);
}
