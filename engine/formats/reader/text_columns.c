/* Cells are parsed with no lock held, and then added to their column's summary under its own. */
#include "engine/formats/reader/text_columns.h"

#include <pthread.h>

typedef struct {
    ColumnRules rules;
    pthread_mutex_t lock;           /* guards the summary */
    _Atomic CandidateSet ruled_out; /* a copy of the summary's */
    _Atomic CandidateSet reals;     /* those whose shapes in it have SHAPE_REAL */
} TextColumn;

struct TextColumns {
    const ColumnRequest *requests;
    TextColumn each[];
};

TextColumns *text_columns_new(const SourceFile *source, const GPtrArray *names,
                              const ColumnRequest *requests, GError **error)
{
    g_autofree TextColumns *columns = g_malloc0(sizeof *columns + names->len * sizeof(TextColumn));
    columns->requests = requests;
    for (guint column = 0; column < names->len; column++) {
        TextColumn *own = &columns->each[column];
        if (!column_rules(source, names->pdata[column], &own->rules, error))
            return NULL;
        own->rules.candidates &= requests[column].candidates;
        pthread_mutex_init(&own->lock, NULL);
    }
    return g_steal_pointer(&columns);
}

void text_columns_free(TextColumns *columns)
{
    g_free(columns);
}

void text_columns_summarise(TextColumns *columns, int column, const ParsedCells *parsed,
                            Cells cells, const CellLocator *locator)
{
    TextColumn *own = &columns->each[column];
    TypeSummary *summary = columns->requests[column].summary;
    pthread_mutex_lock(&own->lock);
    type_summary_add(summary, parsed, cells, locator);
    own->ruled_out = summary->ruled_out;
    for (int candidate = CANDIDATE_POINT; candidate <= CANDIDATE_COMMA; candidate++) {
        if (summary->shapes[candidate].flags & SHAPE_REAL)
            own->reals |= 1U << candidate;
    }
    pthread_mutex_unlock(&own->lock);
}

static void parse_untyped(const void *context G_GNUC_UNUSED, Cells cells, const ColumnRules *rules,
                          CandidateSet likely, ParseScratch *scratch, ParsedCells *parsed)
{
    parse_cells(cells, rules, likely, scratch, parsed);
}

bool text_columns_emit(TextColumns *columns, int column, Cells cells, const CellLocator *locator,
                       ReadBuffers *buffers, const RowGroupSink *sink, GError **error)
{
    return text_columns_emit_with(columns, column, cells, (CellParser){parse_untyped, NULL},
                                  locator, buffers, sink, error);
}

bool text_columns_emit_with(TextColumns *columns, int column, Cells cells, CellParser parser,
                            const CellLocator *locator, ReadBuffers *buffers,
                            const RowGroupSink *sink, GError **error)
{
    if (!buffer_reserve(&buffers->values, sizeof(ParseScratch), error))
        return false;
    const TextColumn *own = &columns->each[column];
    ColumnRules rules = own->rules;
    rules.known_reals = own->reals;
    ParsedCells parsed;
    parser.parse(parser.context, cells, &rules, ~own->ruled_out,
                 (ParseScratch *)buffers->values.bytes, &parsed);

    text_columns_summarise(columns, column, &parsed, cells, locator);
    ColumnValues values = {.type = parsed.type,
                           .rows = cells.count,
                           .values = parsed.values,
                           .wide = parsed.wide,
                           .cells = cells,
                           .valid_for = parsed.valid_for};
    return sink->add_column(sink->context, column, &values, error);
}
