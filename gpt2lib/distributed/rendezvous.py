"""Meeting with no MPI: at an address that all are told, or one that rank 0 leaves in a folder."""

import contextlib
import datetime
import json
import os
import secrets
import selectors
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpt2lib.distributed.meeting import MeetingFailed
from gpt2lib.distributed.star import StarMeeting, send
from gpt2lib.files import atomic_write

DEFAULT_PORT = 12345
NOTE = "gpt2lib_rank0.json"
_LONGEST_GREETING = 1024
# What comes of talking to a program that is not one of the job's ranks.
_NONSENSE = (OSError, ValueError, KeyError, TypeError, RecursionError)

# Where rank 0 may be: its hosts, its port, and the job's token.
Place = tuple[list[str], int, str]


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

    def gather(self, timeout: float) -> StarMeeting:
        deadline = time.monotonic() + timeout
        try:
            while len(self.peers) < self.world_size - 1:
                if (left := deadline - time.monotonic()) <= 0:
                    absent = [r for r in range(1, self.world_size) if r not in self.peers]
                    names = ", ".join(map(str, absent))
                    raise MeetingFailed(f"rank {names} did not arrive within {timeout:g} s")
                for key, _ in self.selector.select(left):
                    self._attend(key)
        except MeetingFailed as failure:
            self._answer({"refused": str(failure)})
            raise
        else:
            self._answer({"welcome": self.token})
            return StarMeeting(0, self.world_size, dict(self.peers))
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
            raise MeetingFailed(f"rank {greeting['rank']} cannot join: {reply['refused']}")
        if reply["welcome"] != greeting["job"]:
            raise ConnectionError
    except BaseException:
        connection.close()
        raise
    return connection


def _join(
    find: Callable[[], Place], where: str, rank: int, world_size: int, timeout: float
) -> StarMeeting:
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
                    return StarMeeting(rank, world_size, {0: connection})
        time.sleep(0.1)
    raise MeetingFailed(f"rank {rank} had no welcome from rank 0 {where} within {timeout:g} s")


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except OSError as error:
        raise MeetingFailed(f"rank 0 cannot listen at {host}, port {port}: {error}") from None


def by_tcp(address: str, rank: int, world_size: int, timeout: float) -> StarMeeting:
    """`address` is rank 0's, as HOST or HOST:PORT."""
    host, _, digits = address.partition(":")
    if digits and not (digits.isdigit() and 0 < int(digits) < 65536):
        raise MeetingFailed(f"{address!r} is not HOST or HOST:PORT")
    port = int(digits or DEFAULT_PORT)
    if rank:
        return _join(lambda: ([host], port, "gpt2lib"), f"at {address}", rank, world_size, timeout)
    return _Host(_listen(host, port), "gpt2lib", world_size).gather(timeout)


def by_folder(
    folder: Path, rank: int, world_size: int, timeout: float, host: str = ""
) -> StarMeeting:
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


def by_torchrun(rank: int, world_size: int, timeout: float) -> StarMeeting:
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
