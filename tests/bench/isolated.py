"""Runs a peer in a process of its own, so that its crash, its hang or its memory is not the benchmark's."""

import importlib.metadata
import multiprocessing
import tempfile
import time
from pathlib import Path

from answers import as_text
from bench import THREADS


class PeerError(Exception):
    """Says why a peer has no time to show."""


def version(peer):
    try:
        return importlib.metadata.version(peer.package)
    except importlib.metadata.PackageNotFoundError:
        return None


def serve(peer, folder, pipe):
    Path("/proc/self/oom_score_adj").write_text("1000")  # if memory runs out, this is the process to end
    engine = None
    while True:
        method, arguments = pipe.recv()
        try:
            engine = engine or peer(folder, THREADS)
            began = time.perf_counter()
            result = getattr(engine, method)(*arguments)
            seconds = time.perf_counter() - began
            pipe.send((seconds, as_text(result) if method == "ask" else None))
            del result
        except Exception as error:
            pipe.send(PeerError(str(error).strip().partition("\n")[0] or type(error).__name__))


class Isolated:
    def __init__(self, peer, scratch):
        if not version(peer):
            raise PeerError(f"{peer.package} is not installed")
        self.folder = tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True)
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(peer, Path(self.folder.name), theirs), daemon=True)
        self.process.start()
        theirs.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.folder.cleanup()

    def stop(self):
        self.process.kill()
        self.process.join()

    def call(self, method, *arguments, patience=None):
        """Returns the seconds that the peer's method took, and the rows if it is `ask`."""
        try:
            self.pipe.send((method, arguments))
            if not self.pipe.poll(patience):
                self.stop()
                raise PeerError(f"no answer in {patience:.0f} s")
            reply = self.pipe.recv()
        except (EOFError, ConnectionError):
            self.stop()
            raise PeerError(f"its process ended with status {self.process.exitcode}") from None
        if isinstance(reply, PeerError):
            raise reply
        return reply
