"""Ranks with no MPI. Rank 0 has a connection to each of the others.

They find it at an address that all are told, or at one that it leaves in a folder or with torchrun.
"""

import contextlib
import datetime
import json
import os
import queue
import secrets
import selectors
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from gpt2lib.distributed.parallel import shard_bounds
from gpt2lib.distributed.process_group import RendezvousFailed
from gpt2lib.files import atomic_write

DEFAULT_PORT = 12345
NOTE = "gpt2lib_rank0.json"
_LONGEST_GREETING = 1024
# What comes of talking to a program that is not one of the job's ranks.
_NONSENSE = (OSError, ValueError, KeyError, TypeError, RecursionError)

# Where rank 0 may be: its hosts, its port, and the job's token.
Place = tuple[list[str], int, str]
_GOODBYE = {"goodbye": True}


def send(connection: socket.socket, message: dict[str, Any] | np.ndarray) -> None:
    """A line of JSON. An array's bytes follow a line that counts them."""
    if isinstance(message, np.ndarray):
        send(connection, {"bytes": message.nbytes})
        connection.sendall(message.view(np.uint8).data)
    else:
        connection.sendall(json.dumps(message).encode() + b"\n")


def _keep_alive(connection: socket.socket) -> None:
    """A host that loses power sends no end-of-file. Probes find that out in about two minutes."""
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in (("TCP_KEEPIDLE", 60), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 6)):
        if hasattr(socket, option):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)


class SocketGroup:
    """A thread reads each connection, so a death is noticed even while NCCL waits for the dead."""

    def __init__(self, rank: int, world_size: int, peers: dict[int, socket.socket]) -> None:
        self.rank, self.world_size, self._peers = rank, world_size, dict(sorted(peers.items()))
        self._sending = threading.Lock()
        self._inbox: dict[int, queue.Queue[Any]] = {peer: queue.Queue() for peer in self._peers}
        for peer, connection in self._peers.items():
            _keep_alive(connection)
            threading.Thread(target=self._listen, args=(peer,), daemon=True).start()

    def _listen(self, peer: int) -> None:
        with contextlib.suppress(OSError, ValueError), self._peers[peer].makefile("rb") as lines:
            for message in map(json.loads, lines):
                if "died" in message:
                    self._mourn(message["died"])
                if "bytes" in message:
                    message["value"] = lines.read(message["bytes"])
                    if len(message["value"]) < message["bytes"]:
                        break
                self._inbox[peer].put(message)
                if message == _GOODBYE:
                    return
        self._mourn(peer)

    def _mourn(self, dead: int) -> NoReturn:
        print(f"error: rank {dead} has died, so rank {self.rank} stops", file=sys.stderr)
        self._tell_all({"died": dead})
        self.abort(1)

    def _tell_all(self, message: dict[str, Any] | np.ndarray) -> None:
        for connection in self._peers.values():
            with self._sending, contextlib.suppress(OSError):  # its listener reports the death
                send(connection, message)

    def _hear_all(self) -> list[Any]:
        heard = []
        for peer, inbox in self._inbox.items():
            if (message := inbox.get()) == _GOODBYE:
                raise RuntimeError(f"rank {peer} has finished, and rank {self.rank} has not")
            heard.append(message["value"])
        return heard

    def share(self, value: Any) -> list[Any]:
        if self.rank:
            self._tell_all({"value": value})
            return list(self._hear_all()[0])
        values = [json.loads(json.dumps(value)), *self._hear_all()]
        self._tell_all({"value": values})
        return values

    def combine(self, array: np.ndarray, how: Callable[[list[np.ndarray]], Any]) -> np.ndarray:
        """What `how` makes of all the ranks' flat arrays. Rank 0 works it out, and all get it."""
        if self.rank:
            self._tell_all(array)
            return np.frombuffer(self._hear_all()[0], array.dtype)
        others = [np.frombuffer(raw, array.dtype) for raw in self._hear_all()]
        result: np.ndarray = how([array, *others])
        self._tell_all(result)
        return result

    def leave(self) -> None:
        self._tell_all(_GOODBYE)
        for inbox in self._inbox.values():
            inbox.get()
        for connection in self._peers.values():
            connection.close()

    def abort(self, status: int) -> NoReturn:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)  # the main thread may be waiting inside a collective


class SocketCommunicator:
    """numpy's arrays with no MPI. All pass through rank 0, and each call finishes its work."""

    def __init__(self, group: SocketGroup) -> None:
        self.rank, self.world_size = group.rank, group.world_size
        self._group = group

    def _mine(self, array: np.ndarray) -> np.ndarray:
        return array[slice(*shard_bounds(len(array), self.rank, self.world_size))]

    def all_reduce(self, arrays: Sequence[np.ndarray]) -> None:
        for array in arrays:
            array[...] = self._group.combine(array, sum)

    def reduce_scatter(self, slices: Sequence[np.ndarray], arrays: Sequence[np.ndarray]) -> None:
        for mine, array in zip(slices, arrays, strict=True):
            mine[...] = self._mine(self._group.combine(array, sum))

    def all_gather(self, arrays: Sequence[np.ndarray]) -> None:
        for array in arrays:
            array[...] = self._group.combine(self._mine(array), np.concatenate)

    def exchange(self, outgoing: np.ndarray, to: int, incoming: np.ndarray, source: int) -> None:
        start = sum(self._group.share(len(outgoing))[:source])
        incoming[...] = self._group.combine(outgoing, np.concatenate)[start:][: len(incoming)]

    def wait(self) -> None:
        pass


def _read_line(connection: socket.socket, worth_waiting: Callable[[], bool]) -> Any:
    """One short message, a byte at a time, so that nothing after it is consumed."""
    line = b""
    connection.settimeout(0.2)
    while not line.endswith(b"\n"):
        try:
            byte = connection.recv(1)
        except TimeoutError:
            if worth_waiting():
                continue
            raise
        if not byte or len(line) > _LONGEST_GREETING:
            raise ConnectionError
        line += byte
    return json.loads(line)


class _Host:
    """Rank 0, admitting the others. A connection that is not one of them is dropped or ignored."""

    def __init__(self, server: socket.socket, token: str, world_size: int) -> None:
        self.server, self.token, self.world_size = server, token, world_size
        self.peers: dict[int, socket.socket] = {}
        self.selector = selectors.DefaultSelector()
        self.selector.register(server, selectors.EVENT_READ)

    def gather(self, timeout: float) -> SocketGroup:
        deadline = time.monotonic() + timeout
        try:
            while len(self.peers) < self.world_size - 1:
                if (left := deadline - time.monotonic()) <= 0:
                    absent = [r for r in range(1, self.world_size) if r not in self.peers]
                    names = ", ".join(map(str, absent))
                    raise RendezvousFailed(f"rank {names} did not arrive within {timeout:g} s")
                for key, _ in self.selector.select(left):
                    self._attend(key)
        except RendezvousFailed as failure:
            self._answer({"refused": str(failure)})
            raise
        else:
            self._answer({"welcome": self.token})
            return SocketGroup(0, self.world_size, dict(self.peers))
        finally:
            for key in list(self.selector.get_map().values()):
                self._drop(key.fileobj)
            self.selector.close()

    def _answer(self, message: dict[str, str]) -> None:
        for connection in self.peers.values():
            with contextlib.suppress(OSError):
                send(connection, message)

    def _drop(self, connection: Any) -> None:
        self.selector.unregister(connection)
        connection.close()

    def _attend(self, key: selectors.SelectorKey) -> None:
        connection: Any = key.fileobj
        if connection is self.server:
            with contextlib.suppress(OSError):
                self.selector.register(connection.accept()[0], selectors.EVENT_READ, bytearray())
            return
        try:
            chunk = connection.recv(_LONGEST_GREETING)
            key.data.extend(chunk)
            if chunk and b"\n" not in chunk and len(key.data) < _LONGEST_GREETING:
                return  # there is more to come
            greeting = json.loads(key.data)
            token, rank, world_size = greeting["job"], greeting["rank"], greeting["world_size"]
            if token != self.token:
                raise ValueError
            if world_size != self.world_size:
                send(connection, {"refused": f"rank 0 counts {self.world_size} ranks"})
            elif rank in self.peers or rank not in range(1, world_size):
                send(connection, {"refused": f"the place of rank {rank} is not free"})
            else:
                self.selector.unregister(connection)
                self.peers[rank] = connection
                return
        except _NONSENSE:
            pass
        self._drop(connection)


def _knock(
    host: str, port: int, greeting: dict[str, Any], worth_waiting: Callable[[], bool]
) -> socket.socket:
    connection = socket.create_connection((host, port), timeout=3)
    try:
        send(connection, greeting)
        reply = _read_line(connection, worth_waiting)
        if "refused" in reply:
            raise RendezvousFailed(f"rank {greeting['rank']} cannot join: {reply['refused']}")
        if reply["welcome"] != greeting["job"]:
            raise ConnectionError
    except BaseException:
        connection.close()
        raise
    return connection


def _join(
    find: Callable[[], Place], where: str, rank: int, world_size: int, timeout: float
) -> SocketGroup:
    deadline = time.monotonic() + timeout

    def worth_waiting() -> bool:
        """An old note may lead to a program that never answers. A new note ends that wait."""
        with contextlib.suppress(*_NONSENSE):
            if find() != place:
                return False
        return time.monotonic() < deadline

    while time.monotonic() < deadline:
        # Rank 0 may not be there yet, and a note may be left from an earlier job: look again.
        with contextlib.suppress(*_NONSENSE):
            hosts, port, token = place = find()
            greeting = {"job": token, "rank": rank, "world_size": world_size}
            for host in hosts:
                with contextlib.suppress(*_NONSENSE):
                    connection = _knock(host, port, greeting, worth_waiting)
                    return SocketGroup(rank, world_size, {0: connection})
        time.sleep(0.1)
    raise RendezvousFailed(f"rank {rank} had no welcome from rank 0 {where} within {timeout:g} s")


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except OSError as error:
        raise RendezvousFailed(f"rank 0 cannot listen at {host}, port {port}: {error}") from None


def by_tcp(address: str, rank: int, world_size: int, timeout: float) -> SocketGroup:
    """`address` is rank 0's, as HOST or HOST:PORT."""
    host, _, digits = address.partition(":")
    if digits and not (digits.isdigit() and 0 < int(digits) < 65536):
        raise RendezvousFailed(f"{address!r} is not HOST or HOST:PORT")
    port = int(digits or DEFAULT_PORT)
    if rank:
        return _join(lambda: ([host], port, "gpt2lib"), f"at {address}", rank, world_size, timeout)
    return _Host(_listen(host, port), "gpt2lib", world_size).gather(timeout)


def by_folder(
    folder: Path, rank: int, world_size: int, timeout: float, host: str = ""
) -> SocketGroup:
    """Rank 0 listens on `host`, by default on all its addresses, and says so in the folder."""
    note = folder / NOTE
    if rank:

        def find() -> Place:
            hosts, port, token = json.loads(note.read_bytes())
            return hosts, port, token

        return _join(find, f"by way of {note}", rank, world_size, timeout)
    folder.mkdir(parents=True, exist_ok=True)
    server, token = _listen(host, 0), secrets.token_hex(8)
    hosts = [host] if host else [socket.gethostname(), "localhost"]
    with atomic_write(note) as file:
        file.write(json.dumps([hosts, server.getsockname()[1], token]).encode())
    try:
        return _Host(server, token, world_size).gather(timeout)
    finally:
        note.unlink(missing_ok=True)


def by_torchrun(rank: int, world_size: int, timeout: float) -> SocketGroup:
    """At MASTER_PORT. If torchrun's own store is there, rank 0 leaves another port in that."""
    master, port = os.environ["MASTER_ADDR"], os.environ["MASTER_PORT"]
    if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True":
        return by_tcp(f"{master}:{port}", rank, world_size, timeout)
    from torch.distributed import TCPStore

    store = TCPStore(master, int(port), timeout=datetime.timedelta(seconds=timeout))
    key = f"gpt2lib/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}"
    if rank:

        def find() -> Place:
            hosts, port, token = json.loads(store.get(key) if store.check([key]) else b"")
            return hosts, port, token

        return _join(find, "by way of torchrun", rank, world_size, timeout)
    one_host = os.environ.get("LOCAL_WORLD_SIZE") == str(world_size)
    server, token = _listen("localhost" if one_host else "", 0), secrets.token_hex(8)
    hosts = ["localhost"] if one_host else [master, socket.gethostname()]
    store.set(key, json.dumps([hosts, server.getsockname()[1], token]))
    return _Host(server, token, world_size).gather(timeout)
