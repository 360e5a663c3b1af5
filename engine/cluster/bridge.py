"""Takes calls from a queryfs coordinator to `queryfs worker` processes, through Ray.

The coordinator runs this text with `python -c`, and Ray sends the Worker class to the nodes, so they need only
Ray and the program. Both ends speak the protocol of channel.h; tasks and results are opaque here.

Ray neither restarts an actor nor retries a call. The bridge does both, since it alone knows to empty the result of a
lost attempt. The coordinator reads a result only after its one reply, so a shard is counted once.
"""

import asyncio
import contextlib
import itertools
import logging
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, NoReturn

MAX_REPLY = 64 << 10
PIECE_BYTES = 4 << 20
ATTEMPTS = 4
CONNECT_SECONDS = 60
NODES_FRESH_SECONDS = 2


def give_up(message: str) -> NoReturn:
    """The coordinator shows these words, and starts a new bridge for the next query."""
    print(f"queryfs: {message}", file=sys.stderr, flush=True)
    os._exit(1)


# Ray reads these as it is imported.
os.environ.setdefault("RAY_AUTH_MODE", "token")
os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "3")  # a second apart, even when it is the token that is refused
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
try:
    import ray
    from ray.exceptions import RayError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError as cause:
    give_up(
        f"cluster.address needs Ray, which {sys.executable} cannot import: {cause}\n"
        "hint: `pip install ray`, or set cluster.python to a Python that has it"
    )


def failure(message: str) -> bytes:
    return f"failed\n\n{message}".encode(errors="replace")


def last_line(text: object) -> str:
    return str(text).strip().rpartition("\n")[2]


def socket_pair() -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    ours.setblocking(False)
    return ours, theirs


async def receive(end: socket.socket) -> bytes:
    """One message; empty if the other process has gone."""
    try:
        return await asyncio.get_running_loop().sock_recv(end, MAX_REPLY)
    except ConnectionError:
        return b""


@dataclass(frozen=True)
class Launch:
    identity: str
    program: str
    data_dir: str
    options: tuple[str, ...]


class Refused(Exception):
    """This node cannot be a worker, and trying again would not help."""


class Worker:
    """The actor on one node. It keeps one process, and starts another if that dies."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.starting = asyncio.Lock()
        self.running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self.results: dict[int, IO[bytes]] = {}

    async def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        launch = self.launch
        program = shutil.which(launch.program) or shutil.which("queryfs")
        if not program:
            raise Refused(f"there is no {launch.program}, and no queryfs on the PATH")
        options = [word for option in launch.options for word in ("-o", option.replace(",", "\\,"))]
        # The actor reserves no GPU, so that mounts can share a node. Some releases of Ray then hide them all.
        environment = {key: value for key, value in os.environ.items() if (key, value) != ("CUDA_VISIBLE_DEVICES", "")}
        control, theirs = socket_pair()
        with tempfile.TemporaryFile() as log:
            with theirs:
                command = [program, "worker", launch.data_dir, *options]
                process = subprocess.Popen(command, stdin=theirs.fileno(), stderr=log, env=environment)
            identity = await receive(control)
            if identity == launch.identity.encode():
                control.setblocking(True)
                return process, control
            self._stop(process, control)
            log.seek(0)
            said = log.read().decode(errors="replace").strip().rpartition("queryfs: ")[2]
        if not identity:
            raise Refused(said or f"{program} ended as it started")
        raise Refused(f"{program} is another version of queryfs\nhint: copy the very same program file to every node")

    def _stop(self, process: subprocess.Popen[bytes], control: socket.socket) -> None:
        process.kill()
        process.wait()
        control.close()
        if self.running == (process, control):
            self.running = None

    async def _keep_running(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        async with self.starting:
            if self.running and self.running[0].poll() is not None:
                self._stop(*self.running)
            self.running = self.running or await self._start()
            return self.running

    async def run(self, ticket: int, slot: bytes, task: bytes) -> tuple[bytes, bytes]:
        """The reply, which is empty if the process died, and the first piece of the result.

        Cancelling the coroutine closes the call's socket, which cancels the task.
        """
        try:
            process, control = await asyncio.shield(self._keep_running())
        except (Refused, OSError) as cause:
            return failure(f"the worker on {socket.gethostname()}: {cause}"), b""
        ours, theirs = socket_pair()
        with ours, contextlib.ExitStack() as unless_kept:
            result = unless_kept.enter_context(tempfile.TemporaryFile())
            with theirs, open(os.memfd_create("task"), "wb") as text, contextlib.suppress(OSError):
                text.write(task)
                text.flush()
                socket.send_fds(control, [slot], [theirs.fileno(), text.fileno(), result.fileno()])
            reply = await receive(ours)
            if not reply:
                self._stop(process, control)
            if not reply.startswith(b"done"):
                return reply, b""
            result.seek(0)
            piece = result.read(PIECE_BYTES)
            if len(piece) == PIECE_BYTES:
                self.results[ticket] = result
                unless_kept.pop_all()
            return reply, piece

    async def read(self, ticket: int) -> bytes:
        """The next piece of a long result; a short one is the last."""
        return self.results[ticket].read(PIECE_BYTES)

    async def drop(self, ticket: int) -> None:
        if ticket in self.results:
            self.results.pop(ticket).close()


class Bridge:
    def __init__(self, address: str, max_in_flight: int, launch: Launch) -> None:
        self.address = address
        self.max_in_flight = max_in_flight
        self.launch = launch
        self.actor_class = ray.remote(Worker)
        self.nodes: list[str] = []
        self.listed_at = -float("inf")
        self.actors: dict[str, Any] = {}
        self.homes: dict[int, dict[int, str]] = {}  # by the number of slots, then by slot
        self.tickets = itertools.count()
        self.in_flight = 0
        self.room = asyncio.Condition()
        self.listing = asyncio.Lock()

    async def list_nodes(self) -> None:
        """A node that offers no CPU, as a head may, runs no shards."""
        async with self.listing:
            if time.monotonic() - self.listed_at > NODES_FRESH_SECONDS or not self.nodes:
                nodes = await asyncio.to_thread(ray.nodes)
                self.nodes = sorted(each["NodeID"] for each in nodes if each["Alive"] and each["Resources"].get("CPU"))
                self.listed_at = time.monotonic()
        if not self.nodes:
            raise Refused(f"the cluster at {self.address} has no node with a CPU\nhint: add one with `ray start`")

    def place(self, slot: int, slots: int, shunned: set[str]) -> str:
        """A slot keeps its node for as long as that lives, so that it finds its share loaded."""
        homes = self.homes.setdefault(slots, {})
        choices = [node for node in self.nodes if node not in shunned] or self.nodes
        if homes.get(slot) in choices:
            return homes[slot]
        turn = slot % len(choices)
        node = min(choices[turn:] + choices[:turn], key=list(homes.values()).count)
        if homes.get(slot) not in self.nodes:
            homes[slot] = node
        return node

    def actor_on(self, node: str) -> Any:
        if node not in self.actors:
            strategy = NodeAffinitySchedulingStrategy(node, soft=False)
            self.actors[node] = self.actor_class.options(num_cpus=0, scheduling_strategy=strategy).remote(self.launch)
        return self.actors[node]

    async def attempt(self, actor: Any, call: bytes, task: bytes, result: IO[bytes]) -> bytes:
        ticket = next(self.tickets)
        running = actor.run.remote(ticket, call, task)
        try:
            reply, piece = await running
        except asyncio.CancelledError:
            ray.cancel(running)
            running.future().add_done_callback(lambda _: actor.drop.remote(ticket))
            raise
        result.write(piece)
        if len(piece) == PIECE_BYTES:
            try:
                while len(piece) == PIECE_BYTES:
                    piece = await actor.read.remote(ticket)
                    result.write(piece)
            finally:
                actor.drop.remote(ticket)
        result.flush()
        return bytes(reply)

    async def run(self, call: bytes, task: bytes, result: IO[bytes]) -> bytes:
        slot, slots = map(int, call.split())
        shunned: set[str] = set()
        for attempt in range(1, ATTEMPTS + 1):
            await self.list_nodes()
            node = self.place(slot, slots, shunned)
            actor = self.actor_on(node)
            cause = "its process died"
            try:
                if reply := await self.attempt(actor, call, task, result):
                    return reply if attempt == 1 else reply.replace(b" ms\n", b" ms, attempt %d\n" % attempt, 1)
            except RayError as error:
                cause = last_line(error)
                shunned.add(node)
                self.listed_at = -float("inf")
                if self.actors.get(node) is actor:
                    del self.actors[node]
            result.seek(0)
            result.truncate()
        return failure(f"shard {slot}of{slots} lost its worker {ATTEMPTS} times; the last time, {cause}")

    def has_room(self) -> bool:
        return self.in_flight < (self.max_in_flight or 2 * max(len(self.nodes), 1))

    async def answer(self, call: bytes, task_fd: int, result: IO[bytes]) -> bytes:
        await self.list_nodes()
        if call == b"count":
            return b"done\n\n%d" % len(self.nodes)
        async with self.room:
            await self.room.wait_for(self.has_room)
            self.in_flight += 1
        try:
            return await self.run(call, os.pread(task_fd, os.fstat(task_fd).st_size, 0), result)
        finally:
            self.in_flight -= 1
            async with self.room:
                self.room.notify_all()

    async def serve(self, call: bytes, fds: list[int]) -> None:
        reply_fd, task_fd, result_fd = fds
        with socket.socket(fileno=reply_fd) as caller, open(task_fd, "rb"), open(result_fd, "wb") as result:
            answering = asyncio.create_task(self.answer(call, task_fd, result))
            watch(caller, answering.cancel)
            try:
                reply = await answering
            except Refused as cause:
                reply = failure(str(cause))
            except Exception as cause:
                reply = failure(f"the cluster at {self.address} could not run a shard: {last_line(cause)}")
            finally:
                asyncio.get_running_loop().remove_reader(caller)
            with contextlib.suppress(OSError):
                caller.send(reply[:MAX_REPLY])


def watch(end: socket.socket, action: Callable[[], object]) -> None:
    """Acts once, when the other process hangs up."""
    loop = asyncio.get_running_loop()
    loop.add_reader(end, lambda: (loop.remove_reader(end), action()))


def connect(address: str) -> None:
    """Ray alone would try an address where nothing listens for many minutes."""
    host, _, port = address.rpartition(":")
    if not host or not port.isdigit():
        give_up(f'cluster.address is "{address}", but must be HOST:PORT, as `ray start --head` prints it')
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, OverflowError) as cause:
        give_up(f"cannot reach the cluster at {address}: {cause}\nhint: is `ray start --head` running there?")
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as cause:
        give_up(
            f"cannot join the cluster at {address}: {last_line(cause)}\n"
            "hint: this machine must be one of its nodes, and have its token and its release of Ray"
        )


async def main(address: str, max_in_flight: str, identity: str, program: str, data_dir: str, *options: str) -> None:
    bridge = Bridge(address, int(max_in_flight), Launch(identity, program, data_dir, options))
    control = socket.socket(fileno=0)
    serving: set[asyncio.Task[None]] = set()

    def take_call() -> None:
        call, fds, _, _ = socket.recv_fds(control, 64, 3)
        if not call:
            os._exit(0)
        task = asyncio.create_task(bridge.serve(call, fds))
        serving.add(task)
        task.add_done_callback(serving.discard)

    asyncio.get_running_loop().add_reader(control, take_call)
    await asyncio.Future()


if __name__ == "__main__":
    patience = threading.Timer(CONNECT_SECONDS, give_up, [f"the cluster at {sys.argv[1]} does not answer"])
    patience.start()
    connect(sys.argv[1])
    patience.cancel()
    asyncio.run(main(*sys.argv[1:]))
