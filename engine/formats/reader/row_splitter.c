/* A thread takes a ticket, fetches the next part_size bytes and surveys them. When its turn comes,
 * it prepends the bytes carried over from the previous part, and carries over whatever follows its
 * own last row. */
#include "engine/formats/reader/row_splitter.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    HEADROOM = 32 << 10, /* in front of the fetched bytes, so they need not move for the carry */
    SAMPLE_BYTES = 128 << 10,
    COMPRESSED_PARTS_AT_ONCE = 4096, /* the size of compressed text is unknown */
};

int64_t count_line_feeds(const char *bytes, size_t length)
{
    typedef int8_t Lanes __attribute__((vector_size(16)));
    int64_t count = 0;
    size_t at = 0;
    while (length - at >= sizeof(Lanes)) {
        Lanes sums = {0}, next;
        size_t end = at + MIN((length - at) / sizeof next, INT8_MAX) * sizeof next;
#pragma GCC unroll 8
        for (; at < end; at += sizeof next) {
            memcpy(&next, bytes + at, sizeof next);
            sums -= next == '\n';
        }
        for (size_t lane = 0; lane < sizeof sums; lane++)
            count += sums[lane];
    }
    for (; at < length; at++)
        count += bytes[at] == '\n';
    return count;
}

char *row_sample_read(ByteSource *input, RowPart *sample, GError **error)
{
    static const char BOM[] = "\ufeff";
    g_autofree char *block = g_malloc(SAMPLE_BYTES + 2 * CELL_PADDING);
    char *bytes = block + CELL_PADDING;
    int64_t got = byte_source_read(input, bytes, SAMPLE_BYTES, error);
    if (got < 0)
        return NULL;
    memset(bytes + got, 0, CELL_PADDING);
    size_t mark = g_str_has_prefix(bytes, BOM) ? strlen(BOM) : 0;
    memset(block, 0, CELL_PADDING + mark);
    *sample = (RowPart){bytes + mark, (size_t)got - mark, .is_last = got < SAMPLE_BYTES};
    byte_source_unread(input, sample->bytes, sample->length);
    return g_steal_pointer(&block);
}

void row_splitter_start(RowSplitter *splitter)
{
    Job *job = splitter->request->job;
    splitter->carry.account = job->account;
    splitter->begin = byte_source_position(splitter->input);
    job->work_done += (uint64_t)splitter->begin;
}

void row_splitter_end(RowSplitter *splitter)
{
    buffer_release(&splitter->carry);
}

int64_t row_splitter_count(const RowSplitter *splitter)
{
    if (splitter->ended)
        return 0;
    return splitter->source->compression == COMPRESSION_NONE
               ? splitter->request->file_size / (int64_t)splitter->request->part_size + 1
               : COMPRESSED_PARTS_AT_ONCE;
}

/* Waking a thread takes longer than a turn at cutting, so threads that slept in line would form a
 * convoy. They are woken a few turns early instead, and spin for as long as the line moves. */
enum { WOKEN_TO_CUT = 8, SPIN_MICROS = 20 };

static void await_turn(atomic_uint *turn, int64_t ticket)
{
    for (unsigned seen; (seen = *turn) != (unsigned)ticket;) {
        int64_t until = g_get_monotonic_time() + SPIN_MICROS;
        while (*turn == seen && g_get_monotonic_time() < until)
            sched_yield();
        if (*turn == seen)
            syscall(SYS_futex, turn, FUTEX_WAIT_BITSET_PRIVATE, seen, NULL, NULL,
                    1U << ticket % 32);
    }
}

/* The futex's bit set wakes the next `woken` tickets, and those a multiple of 32 later. */
static void pass_turn(const RowSplitter *splitter, atomic_uint *turn, int woken)
{
    unsigned next = ++*turn;
    uint64_t bits = ((UINT64_C(1) << woken) - 1) << next % 32;
    if ((unsigned)splitter->tickets != next)
        syscall(SYS_futex, turn, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL,
                (uint32_t)(bits | bits >> 32));
}

/* A stream that is unpacked or converted can only be read in turn. */
static bool fetch(RowSplitter *splitter, int64_t ticket, Buffer *buffer, RowPart *part,
                  GError **error)
{
    size_t size = splitter->request->part_size;
    buffer->length = 0;
    bool room = buffer_reserve(buffer, HEADROOM + size + 2 * CELL_PADDING, error);
    part->bytes = room ? buffer->bytes + HEADROOM : NULL;
    int64_t got = -1, progress = 0;
    if (!source_is_verbatim(splitter->source)) {
        await_turn(&splitter->to_read, ticket);
        int64_t before = byte_source_position(splitter->input);
        got = room ? byte_source_read(splitter->input, part->bytes, size, error) : -1;
        progress = byte_source_position(splitter->input) - before;
        pass_turn(splitter, &splitter->to_read, 1);
    } else if (room) {
        progress = got = byte_source_read_at(
            splitter->input, splitter->begin + ticket * (int64_t)size, part->bytes, size, error);
    }
    if (got < 0)
        return false;
    splitter->request->job->work_done += (uint64_t)progress;
    part->length = (size_t)got;
    part->is_last = part->length < size;
    memset(part->bytes + got, 0, CELL_PADDING);
    return true;
}

static bool prepend_carry(RowSplitter *splitter, Buffer *buffer, RowPart *part, GError **error)
{
    Buffer *carry = &splitter->carry;
    if (carry->length + CELL_PADDING > HEADROOM) {
        buffer->length = HEADROOM + part->length;
        if (!buffer_reserve(buffer, carry->length + part->length + 3 * CELL_PADDING, error))
            return false;
        part->bytes = memmove(buffer->bytes + CELL_PADDING + carry->length,
                              buffer->bytes + HEADROOM, part->length);
    }
    part->bytes -= carry->length;
    part->length += carry->length;
    memset(part->bytes - CELL_PADDING, 0, CELL_PADDING);
    memset(part->bytes + part->length, 0, CELL_PADDING);
    if (carry->length)
        memcpy(part->bytes, carry->bytes, carry->length);
    carry->length = 0;
    if (carry->capacity > MAX(splitter->request->part_size, 2 * HEADROOM))
        buffer_release(carry);
    return true;
}

/* Reads one byte past `length`. */
static void replace_lone_returns(char *bytes, size_t length)
{
    for (char *at = bytes; (at = memchr(at, '\r', (size_t)(bytes + length - at))); at++)
        *at = at[1] == '\n' ? '\r' : '\n';
}

static RowSurvey survey_lines(void *context, const RowPart *fetched)
{
    const RowSplitter *splitter = context;
    size_t length = fetched->length;
    /* A CR in the last byte waits for the next part, which may start with its LF. */
    if (splitter->returns_end_lines)
        replace_lone_returns(fetched->bytes, length - !fetched->is_last);
    RowSurvey survey =
        splitter->survey ? splitter->survey(splitter->context, fetched) : (RowSurvey){0};
    survey.cut.lines = count_line_feeds(fetched->bytes, length);
    return survey;
}

static bool cut_lines(void *context, RowPart *text, RowSurvey survey, RowCut *cut,
                      GError **error G_GNUC_UNUSED)
{
    RowSplitter *splitter = context;
    if (splitter->returns_end_lines)
        replace_lone_returns(text->bytes, survey.carried);
    bool takes_all = text->is_last && !splitter->source->has_writer;
    cut->length = takes_all ? text->length : splitter->find_cut(splitter->context, text, survey);
    cut->lines = count_line_feeds(text->bytes, survey.carried) + survey.cut.lines -
                 count_line_feeds(text->bytes + cut->length, text->length - cut->length);
    if (text->length)
        splitter->ends_in_whole_line =
            cut->length == text->length && text->bytes[cut->length - 1] == '\n';
    return true;
}

static const RowCutter *cutter_of(const RowSplitter *splitter)
{
    static const RowCutter AT_LINES = {survey_lines, cut_lines, "is never closed"};
    return splitter->cutter ? splitter->cutter : &AT_LINES;
}

static void *context_of(RowSplitter *splitter)
{
    return splitter->cutter ? splitter->context : splitter;
}

static int64_t next_line(const RowSplitter *splitter)
{
    return splitter->lines_above + splitter->position.lines + 1;
}

static bool fail_for_memory(const RowSplitter *splitter, GError **error)
{
    g_prefix_error(error, "%s:%" G_GINT64_FORMAT ": a row is longer than %zu KiB, or %s: ",
                   splitter->source->label, next_line(splitter), splitter->carry.length >> 10,
                   cutter_of(splitter)->unclosed);
    return false;
}

static bool cut_in_turn(RowSplitter *splitter, Buffer *buffer, RowPart *part, RowSurvey survey,
                        GError **error)
{
    Buffer *carry = &splitter->carry;
    /* A long row is searched again only when it has doubled. */
    if (!part->is_last &&
        carry->length + part->length < MIN(splitter->rowless * 2, ROW_MAX_BYTES)) {
        bool kept = buffer_append(carry, part->bytes, part->length, error);
        part->length = 0;
        return kept || fail_for_memory(splitter, error);
    }
    survey.carried = carry->length;
    if (!prepend_carry(splitter, buffer, part, error))
        return fail_for_memory(splitter, error);
    RowCut cut;
    if (!cutter_of(splitter)->cut(context_of(splitter), part, survey, &cut, error))
        return false;
    Text rest = {part->bytes + cut.length, (int64_t)(part->length - cut.length)};
    if (cut.length == 0 && rest.length > ROW_MAX_BYTES + HEADROOM)
        return source_fail(splitter->source, next_line(splitter), error,
                           "a row is longer than the limit of %d MiB, or %s: %s",
                           ROW_MAX_BYTES >> 20, cutter_of(splitter)->unclosed,
                           excerpt_of(rest).text);
    if (!part->is_last && !buffer_append(carry, rest.bytes, (size_t)rest.length, error))
        return false;
    part->length = cut.length;
    part->lookahead = splitter->cutter ? (size_t)rest.length : 0;
    memset(part->bytes + part->length + part->lookahead, 0, CELL_PADDING);
    splitter->rowless = cut.length ? 0 : (size_t)rest.length;
    splitter->position.offset += (int64_t)cut.length;
    splitter->position.lines += cut.lines;
    splitter->ended = part->is_last;
    return true;
}

bool row_splitter_next(RowSplitter *splitter, Buffer *buffer, RowPart *part, GError **error)
{
    *part = (RowPart){0};
    if (splitter->ended)
        return true;
    int64_t ticket = splitter->tickets++;
    bool done = fetch(splitter, ticket, buffer, part, error);
    RowSurvey survey =
        done ? cutter_of(splitter)->survey(context_of(splitter), part) : (RowSurvey){0};
    await_turn(&splitter->to_cut, ticket);
    part->position = splitter->position;
    if (splitter->ended) {
        g_clear_error(error);
        *part = (RowPart){.position = part->position};
        done = true;
    } else if (!done || !cut_in_turn(splitter, buffer, part, survey, error)) {
        done = false;
        splitter->ended = true;
    }
    pass_turn(splitter, &splitter->to_cut, WOKEN_TO_CUT);
    return done;
}
