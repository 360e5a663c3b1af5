/* Splits a text file into parts of whole rows, which threads can then parse side by side.
 *
 * The format says where rows end. Threads fetch and survey bytes in parallel. They take turns only
 * to settle the cuts, which costs about a row's bytes for each part. The cuts depend on nothing but
 * the file and the part size. */
#pragma once

#include "engine/formats/reader/reader.h"

enum { ROW_MAX_BYTES = 64 << 20 };

/* A place in a file's text. */
typedef struct {
    int64_t offset;
    int64_t lines; /* that end before it */
} TextPosition;

typedef struct {
    /* Whole rows. CELL_PADDING zeroes lie before and after them. */
    char *bytes;
    size_t length;
    TextPosition position;
    bool is_last;
    size_t lookahead; /* with a RowCutter: this many of the next bytes come before the zeroes */
} RowPart;

/* The first `length` bytes of some text, in which `lines` lines end. */
typedef struct {
    size_t length;
    int64_t lines;
} RowCut;

/* What a thread found in the bytes that it fetched, without knowing what came before them. */
typedef struct {
    size_t from, to; /* the range that it looked at */
    RowCut cut;      /* of that range */
    int64_t closed;  /* in a format that nests: the levels that it closes, but did not open */
    size_t carried;  /* how many bytes were then put in front of the fetched ones */
} RowSurvey;

/* Called on many threads at once. */
typedef RowSurvey SurveyFunc(void *context, const RowPart *fetched);

/* Returns how many bytes at the start of `text` are whole rows; 0 if none is known to be. For the
 * last part it is called only if the file is still being written, and the rest is left out. */
typedef size_t FindCutFunc(void *context, const RowPart *text, RowSurvey survey);

/* For a format whose lines do not simply end at each LF, or whose cuts take a scan to find. */
typedef struct {
    SurveyFunc *survey;
    /* Called in turn. It may change the text's `length` and `is_last`. What follows the cut goes to
     * the next part, if there is one. */
    bool (*cut)(void *context, RowPart *text, RowSurvey survey, RowCut *cut, GError **error);
    const char *unclosed; /* what a very long row may also mean */
} RowCutter;

typedef struct {
    const SourceFile *source;
    ByteSource *input;
    const ReadRequest *request;
    FindCutFunc *find_cut;
    SurveyFunc *survey;      /* for find_cut; may be NULL. It need not count lines. */
    const RowCutter *cutter; /* in place of those two */
    void *context;
    TextPosition position;  /* of the next part */
    int64_t lines_above;    /* for messages: those that `position` leaves out */
    bool returns_end_lines; /* with find_cut: a lone CR is read as LF */
    /* The caller fills in the above, and zeroes the rest. */
    atomic_bool ended;       /* or failed: no more parts will come */
    bool ends_in_whole_line; /* once ended: nothing was left out, and the last byte is a LF */
    int64_t begin;           /* where the first part is in a verbatim file */
    _Atomic int64_t tickets;
    /* The tickets whose turn it is. The first guards `input`, unless the file is verbatim. The
     * second guards `position`, and all below. */
    atomic_uint to_read, to_cut;
    Buffer carry;   /* what has been read beyond the last part */
    size_t rowless; /* how much of that is known to hold no whole row */
} RowSplitter;

void row_splitter_start(RowSplitter *splitter);
/* It may never have been started. */
void row_splitter_end(RowSplitter *splitter);

/* As Reader.count_parts. */
int64_t row_splitter_count(const RowSplitter *splitter);
/* Reads the next part into `buffer`. It is empty if the file has ended, or if it is the middle of a
 * long row. Safe from any thread. */
bool row_splitter_next(RowSplitter *splitter, Buffer *buffer, RowPart *part, GError **error);

/* Copies the top of the file to a padded block, for g_free, and leaves `input` at its start. A byte
 * order mark is dropped from both. `sample` may end within a row. */
char *row_sample_read(ByteSource *input, RowPart *sample, GError **error);

int64_t count_line_feeds(const char *bytes, size_t length);
