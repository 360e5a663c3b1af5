"""Writes TPC-H at one scale, with the generator of DuckDB 1.1: generate.py SCALE FOLDER.

The folder gets data/TABLE.csv, schema.sql, and queries/NN.sql with answers/NN.csv. The answers are the generator's
reference ones at the scales that have them (0.01, 0.1 and 1), and its own results at the others.
"""

import csv
import shutil
import sys
from pathlib import Path

import duckdb


def generate(scale, folder):
    for part in ("data", "queries", "answers"):
        (folder / part).mkdir(parents=True)
    database = folder / "generator.duckdb"
    with duckdb.connect(database) as db:
        db.execute(f"call dbgen(sf={scale})")
        tables = db.execute("select table_name, sql from duckdb_tables()").fetchall()
        (folder / "schema.sql").write_text("\n".join(sql for _, sql in tables))
        for name, _ in tables:
            db.table(name).to_csv(str(folder / f"data/{name}.csv"))

        references = dict(
            db.execute(f"select query_nr, answer from tpch_answers() where scale_factor = {scale}").fetchall()
        )
        for number, sql in db.execute("from tpch_queries()").fetchall():
            (folder / f"queries/{number:02}.sql").write_text(sql)
            if references:
                rows = [line.split("|") for line in references[number].splitlines()[1:]]
            else:
                rows = db.execute(sql).fetchall()
            with open(folder / f"answers/{number:02}.csv", "w", newline="") as answer:
                csv.writer(answer).writerows(rows)
    database.unlink()


if __name__ == "__main__":
    target = Path(sys.argv[2])
    unfinished = target.with_name(target.name + ".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    generate(float(sys.argv[1]), unfinished)
    unfinished.rename(target)
