/* Finds the table in a file or a sheet as people save it: the regular body, and the role of every
 * row outside it. The rules see only rows of cells, so all formats with a grid share them.
 *
 *   table_find_start     preamble.c   how many rows at the top are titles and remarks
 *   table_read_header    header.c     the header rows, the names, and the shape of the body
 *   body_row_role        body.c       remarks, rules, repeated headers and second tables
 *   table_find_ending    footer.c     the footer, and the row that may be a total
 *   total_check_*        total.c      whether that row adds up, or one within the body; see total.h
 *   structure_describe   omissions.c  the notes; see omissions.h
 *
 * Each rule asks for evidence that its look-alike lacks. Where both readings stand, the result is
 * an error that names the line and the setting. */
#pragma once

#include "engine/formats/structure/raw_row.h"

enum {
    TOP_MAX_ROWS = 256,  /* of the table's first rows, no more are looked at */
    BODY_LOOKAHEAD = 16, /* body_row_role looks at no more rows, its own included */
    ENDING_MAX_ROWS = 256,
    SHAPE_HASHES = 4,
    SHAPE_FORMS = 6,
};

/* What a row of the body is like. Plain data, so that it can be cached. */
typedef struct {
    int width;
    int title_rows;
    int key_words;        /* the most words in the first cell of a row of data */
    LetterCase name_case; /* of the header, if no row of data shares it */
    ColumnSet typed;      /* the columns that hold numbers, dates or booleans */
    int probe;            /* the first of them whose values start with no letter, or -1 */
    bool double_spaced;   /* blank lines part most rows, so they mean nothing */
    bool has_marked_keys; /* rows of data start with #, as tags and channels do */
    bool has_lone_keys;   /* some rows of data have only their first cell */
    bool lists_names;     /* its values are such as columns are named, as in a list of fields */
    bool has_stray_names; /* all is text, and some values are such, as Sales and Manager are */
    bool is_key_value;    /* a key is followed by a column named "value", which may have any form */
    /* Of the first columns: the CellForm that all their first values share, or FORM_NONE. */
    uint8_t forms[SHAPE_FORMS];
    /* These recognise a header further down, and are 0 where there is none. */
    uint64_t header_hashes[SHAPE_HASHES]; /* of each header row */
    uint32_t name_hashes[SHAPE_HASHES];   /* of the first names */
} TableShape;

/* The index of the table's first row among the first `count` of a file, which is `count` if all
 * are remarks. `commas` says that commas part the cells, so that prose may have been cut up. */
int table_find_start(const TableSettings *settings, const RawRow *rows, int count, bool commas);

typedef struct {
    TableShape shape;
    int rows;         /* that the header takes, with its units and rules; 0 if there is none */
    bool row_names;   /* the first column has no cell in the header */
    bool has_values;  /* it is taken for a header, though it holds years or other numbers */
    bool is_doubtful; /* it could as well be data; see table_check_top */
} TableHeader;

/* `rows` start at the table's first, and there is at least one. */
TableHeader table_read_header(const TableSettings *settings, const RawRow *rows, int count,
                              bool row_names);
/* Fails if the header is doubtful. */
bool table_check_top(const SourceFile *source, const TableHeader *header, const RawRow *rows,
                     GError **error);
/* The name of a column, which may be blank or a repeat; see names_make_unique. For g_free. */
char *table_column_name(const TableHeader *header, const RawRow *rows, int column);

typedef enum {
    ROLE_DATA,
    ROLE_TITLE,
    ROLE_SUBHEADER, /* units, or a second row of names */
    ROLE_REMARK,
    ROLE_RULE,
    ROLE_REPEATED_HEADER, /* with the titles above it, as in files that were joined with cat */
    ROLE_FOOTER,
    ROLE_TOTAL,
    ROLE_SECOND_TABLE, /* an error; see body_fail_second_table */
    ROLE_COUNT,
} RowRole;

/* The role of rows[0], which lies under the header. The others are the rows that follow it. They
 * matter only if body_rows_needed. */
RowRole body_row_role(const TableShape *shape, const TableSettings *settings, const RawRow *rows,
                      int count);
/* How many of the following rows, other than rules, can have a say. */
int body_rows_needed(const TableShape *shape, const RawRow *row);
bool body_fail_second_table(const SourceFile *source, const RawRow *row, GError **error);

/* Whether a row can be no part of an ending. If the last row is one, the body runs to the end. */
bool body_row_is_plain(const TableShape *shape, const RawRow *row);

/* Indexes into the last rows of a file. Either is their count if there is no such row. */
typedef struct {
    int total;  /* is labelled as one; if it adds up, the body ends here */
    int footer; /* otherwise it ends here, at the latest */
} TableEnding;

/* `rows` are the last of the file that have ROLE_DATA, and `is_whole` if they are all of those.
 * Only a row from `first_total` on may be the total: if one turns out to be data, call again with
 * the index after it. Fails if the footer may start above `rows`. */
bool table_find_ending(const SourceFile *source, const TableShape *shape, const RawRow *rows,
                       int count, bool is_whole, int first_total, TableEnding *ending,
                       GError **error);
