/* Where the rows of a JSON file lie, and where it can be cut between them.
 *
 *   {...} {...}                  objects, however they lie on lines
 *   [{...}, {...}]               one array
 *   {"n": 2, "rows": [{...}]}    one object that wraps one array of objects
 *
 * Nothing here checks the grammar. A bad file is cut somewhere, and rows.c finds the fault. */
#pragma once

#include "engine/formats/reader/row_splitter.h"

typedef enum { LAYOUT_OBJECTS, LAYOUT_ARRAY, LAYOUT_WRAPPED } JsonLayoutKind;

/* Plain data, as it is cached. */
typedef struct {
    JsonLayoutKind kind;
    WrapperGuess guess;
    TextPosition array; /* of its opening bracket */
} JsonLayout;

/* `sample` is the top of the file. If its first object does not end there, the file is opened again
 * to see whether that is a wrapper. `job` may be NULL. */
bool json_layout_find(const SourceFile *source, const RowPart *sample, Job *job, JsonLayout *layout,
                      GError **error);

/* As a SurveyFunc. */
RowSurvey json_layout_survey(const JsonLayout *layout, const RowPart *fetched);
/* As a FindCutFunc. In an array, the cut follows a comma, or in the last part the closing bracket.
 */
size_t json_layout_cut(const JsonLayout *layout, const RowPart *text, RowSurvey survey);

/* What a scan of an array's text has found. A place is just past its byte, or 0 if there is none.
 */
typedef struct {
    size_t comma;   /* the last on the outermost level that it reached */
    size_t end;     /* the bracket that it stopped at */
    int64_t closed; /* the levels that it closed, but did not open */
    int64_t depth;  /* those that are open where the text ends */
    bool in_string; /* there */
} JsonCut;

/* For layout.c. The text starts outside strings, and CELL_PADDING bytes can be read after it. If it
 * starts `between_elements`, the scan stops at the array's closing bracket. */
SIMD_DECLARE(JsonCut, json_cut_array, (Text text, bool between_elements));
