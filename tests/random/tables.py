"""Random tables, written as CSV files and loaded into DuckDB."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

# A kind is a type with a promise about its values. "int", "dec" and "dbl" are small enough that arithmetic on them is
# exact and cannot overflow; "wide" reaches the ends of 64 bits; "near" is a double that two engines may round
# differently, and so is only ever an output.
SQL_TYPES = {
    "int": "bigint",
    "wide": "bigint",
    "dec": "decimal(14,2)",
    "dbl": "double precision",
    "text": "text",
    "date": "date",
    "time": "timestamp",
    "bool": "boolean",
}
SETTING_TYPES = {"int": "integer", "wide": "integer", "dec": "decimal", "dbl": "double"}
COLUMNS = {"k": "int", "i": "int", "j": "int", "w": "wide", "d": "dec", "f": "dbl", "s": "text", "t": "text",
           "e": "date", "m": "time", "b": "bool"}

WORDS = ["", "a", "A", "ab", "abc", "b", "ba", " a ", "é", "Émile", "日本", "a,b", 'say "a"', "50%", "a_b", "it's",
         "twelve bytes", "thirteen byte", "a common prefix, then one", "a common prefix, then two", "two\nlines"]
EDGES = [0, 1, 127, 128, 255, 256, 32767, 32768, 2**31 - 1, 2**31, 2**32, 2**53 + 1, 10**18, 2**63 - 1]
FIRST_DAY = date(2019, 12, 25)


@dataclass
class Table:
    name: str
    columns: dict  # from name to kind
    rows: int  # at most
    key: str | None = None  # a column that is unique and never NULL


def random_value(rng, kind, spread):
    """One value as text, from about `spread` possible ones."""
    number = rng.randint(-(spread // 4), spread)
    if kind == "int":
        return str(number)
    if kind == "wide":
        return str(rng.choice(EDGES[:spread + 3] if rng.random() < 0.5 else EDGES) * rng.choice([1, -1]))
    if kind == "dec":
        return f"{number * rng.choice([1, 0.5, 0.25, 0.07]):.2f}".replace("-0.00", "0.00")
    if kind == "dbl":
        return repr(number / rng.choice([1, 2, 8]))
    if kind == "date":
        return str(FIRST_DAY + timedelta(days=number * rng.choice([1, 1, 31 if spread < 10_000 else 2])))
    if kind == "time":
        step = rng.choice([timedelta(days=1), timedelta(hours=7), timedelta(seconds=61.25)])
        return str(datetime(2019, 12, 25) + number * step)
    if kind == "bool":
        return rng.choice(["true", "false"])
    word = rng.choice(WORDS[:spread + 2])
    if spread <= len(WORDS):
        return word
    return f"{word}{number}" + (rng.choice(["x", "ab ", "é"]) * rng.randint(20, 300) if rng.random() < 0.03 else "")


def random_column(rng, name, rows):
    spread = rng.choice([3, 6] if name in "ks" else [1, 4, 10, 20, max(rows, 30), max(rows, 9000)])
    null_share = rng.choices([0, 0.1, 0.4, 1], [8, 8, 3, 0.5])[0]
    return [None if rng.random() < null_share else random_value(rng, COLUMNS[name], spread) for _ in range(rows)]


def csv_field(value, kind):
    if value is None:
        return ""
    return '"' + value.replace('"', '""') + '"' if kind == "text" else value


def write_table(rng, folder, name, rows):
    ids = list(range(1, rows + 1))
    if rng.random() < 0.5:
        rng.shuffle(ids)
    table = Table(name, {"id": "int", **COLUMNS}, rows, "id")
    columns = [map(str, ids)] + [random_column(rng, column, rows) for column in COLUMNS]
    lines = [",".join(map(csv_field, row, table.columns.values())) for row in zip(*columns, strict=True)]
    (folder / f"{name}.csv").write_text("\n".join([",".join(table.columns), *lines, ""]), encoding="utf-8")
    return table


def make_tables(rng, folder, peer, most_rows):
    """Types are declared, since a column with no values shows none."""
    sizes = [rng.choice([0, 1, 2]), rng.randint(3, 6), rng.randint(6, 12), rng.randint(10, 25), rng.randint(25, 90),
             rng.randint(most_rows // 4, most_rows)]
    tables = [write_table(rng, folder, f"t{index}", rows) for index, rows in enumerate(sizes)]
    settings = []
    for table in tables:
        settings += [f"[table {table.name}]", "header = yes"]
        settings += [f"type.{name} = {SETTING_TYPES.get(kind, SQL_TYPES[kind])}"
                     for name, kind in table.columns.items()]
        types = {name: SQL_TYPES[kind] for name, kind in table.columns.items()}
        peer.execute(f"""create table {table.name} as from read_csv('{folder / table.name}.csv', columns = {types},
                         header = true, auto_detect = false, allow_quoted_nulls = false, quote = '"', escape = '"')""")
    (folder / "queryfs.conf").write_text("\n".join([*settings, ""]))
    return tables
