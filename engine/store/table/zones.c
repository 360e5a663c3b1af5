#include "engine/store/table/zones.h"

#include "engine/store/table/stored_table.h"

int zone_count(const Table *table, int fragment)
{
    const int64_t *row_groups = &((const StoredTable *)table)->first_row_groups[fragment];
    return (int)(row_groups[1] - row_groups[0]);
}

static const ColumnBlock *block_of(Zone zone, int column)
{
    const StoredTable *table = (const StoredTable *)zone.table;
    return &table->stored[column].blocks[table->first_row_groups[zone.fragment] + zone.index];
}

int32_t zone_rows(Zone zone)
{
    return block_of(zone, 0)->rows;
}

/* A coded twin has no blocks. */
Range zone_range(Zone zone, int column)
{
    if (zone.index == WHOLE_FRAGMENT || column >= zone.table->column_count)
        return chunk_range(zone.table, column, zone.fragment);
    return column_block_range((const StoredTable *)zone.table, column, block_of(zone, column));
}
