"""What every part of the benchmark is given: the program, the threads, the peers and the data."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from mount import mounted

THREADS = len(os.sched_getaffinity(0))


@dataclass
class Table:
    name: str
    path: Path
    rows: int
    types: dict  # of each column, in SQL

    def definition(self):
        return ", ".join(f"{column} {kind}" for column, kind in self.types.items())

    def touching_every_column(self):
        """The grouping keeps it from being answered from statistics."""
        extremes = ", ".join(f"max({column})" for column in self.types)
        return f"select {extremes} from {self.name} group by {next(iter(self.types))} is null"

    def warm(self, mount):
        """The query that loads a table leaves its plain text out of memory, so it takes two."""
        for _ in range(2):
            mount.run(self.touching_every_column())


class Suite:
    """A folder that generate.py wrote."""

    def __init__(self, folder):
        contents = json.loads((folder / "suite.json").read_text())
        self.data = folder / "data"
        self.tables = {name: Table(name, self.data / f"{name}.csv", *rest) for name, rest in contents["tables"].items()}
        self.queries = {name: sql for name, (sql, _) in contents["queries"].items()}
        self.answers = {name: rows for name, (_, rows) in contents["queries"].items()}


@dataclass
class Bench:
    program: Path
    folder: Path  # holds the generator's environment, and keeps the data
    scratch: Path
    scale: float
    peers: list

    def suite(self, name):
        folder = self.folder / f"{name}-{self.scale:g}"
        if not folder.exists():
            print(f"Generating {folder}", file=sys.stderr)
            generate = Path(__file__).with_name("generate.py")
            subprocess.run([self.folder / "generator/bin/python", generate, name, str(self.scale), folder], check=True)
        return Suite(folder)

    def mounted(self, data, *settings):
        return mounted(self.program, data, self.scratch, f"engine.threads={THREADS}", *settings)
