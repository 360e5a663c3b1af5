"""A queryfs mount on empty storage, used as a shell would use it."""

import contextlib
import ctypes
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Timing(NamedTuple):
    seconds: float
    serial_share: float


class Mount:
    def __init__(self, root, daemon):
        self.root = root
        self.process = Path(f"/proc/{daemon.pid}")
        self.result = root / "results/bench.csv"

    def run(self, sql, name="bench"):
        """Writes the query and reads all of its result, which is not kept. Returns the result's path."""
        (self.root / f"queries/{name}.sql").write_text(sql)
        path = self.root / f"results/{name}.csv"
        buffer = bytearray(128 << 10)
        try:
            with open(path, "rb", buffering=0) as result:
                while result.readinto(buffer):
                    pass
        except OSError:
            raise SystemExit(path.with_suffix(".err").read_text()) from None
        return path

    def seconds(self, sql):
        began = time.perf_counter()
        self.run(sql)
        return time.perf_counter() - began

    def timing(self, sql):
        return Timing(self.seconds(sql), self.serial_share())

    def stat(self, key):
        return dict(line.split(" ", 1) for line in (self.root / "stats").read_text().splitlines())[key]

    def serial_share(self):
        """Of the last query's time on all threads, the part that no other thread could have shared."""
        stats = dict(line.split(" ", 1) for line in self.result.with_suffix(".stats").read_text().splitlines())
        return float(stats["serial_ms"]) / (float(stats["serial_ms"]) + float(stats["parallel_ms"]))

    def cpu_seconds(self):
        """From the daemon's CPU clock, since the ticks in /proc miss a short query."""
        clock = ctypes.c_int()
        if error := ctypes.CDLL(None).clock_getcpuclockid(int(self.process.name), ctypes.byref(clock)):
            raise OSError(error, os.strerror(error))
        return time.clock_gettime(clock.value)

    def peak_mib(self):
        return int(re.search(r"VmHWM:\s+(\d+)", (self.process / "status").read_text())[1]) / 1024


@contextlib.contextmanager
def mounted(program, data, scratch, *settings):
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        root = Path(folder, "mount")
        root.mkdir()
        usual = [f"storage.dir={folder}/storage", "engine.reuse=off", "engine.device=cpu"]
        with subprocess.Popen([program, data, root, "-f", "-o", ",".join([*usual, *settings])]) as daemon:
            try:
                while not root.is_mount():
                    if daemon.poll() is not None:
                        raise SystemExit("queryfs did not mount")
                    time.sleep(0.002)
                yield Mount(root, daemon)
            finally:
                daemon.terminate()
