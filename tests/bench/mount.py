"""A queryfs mount on empty storage, used as a shell would use it."""

import contextlib
import subprocess
import tempfile
from pathlib import Path


class Mount:
    def __init__(self, root):
        self.query = root / "queries/bench.sql"
        self.result = root / "results/bench.csv"

    def run(self, sql):
        """Writes the query and reads all of its result, which is not kept."""
        self.query.write_text(sql)
        buffer = bytearray(128 << 10)
        try:
            with open(self.result, "rb", buffering=0) as result:
                while result.readinto(buffer):
                    pass
        except OSError:
            raise SystemExit(self.result.with_suffix(".err").read_text()) from None


@contextlib.contextmanager
def mounted(program, data, scratch, threads):
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        root = Path(folder, "mount")
        root.mkdir()
        settings = f"storage.dir={folder}/storage,engine.threads={threads},engine.reuse=off,engine.device=cpu"
        subprocess.run([program, data, root, "-o", settings], check=True)
        try:
            yield Mount(root)
        finally:
            subprocess.run(["fusermount3", "-uz", root], check=True)
