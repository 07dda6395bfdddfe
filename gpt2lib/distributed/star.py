"""A meeting over sockets: rank 0 has a connection to each of the others."""

import contextlib
import json
import os
import queue
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from gpt2lib.distributed.shards import shard_bounds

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


class StarMeeting:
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


class StarCommunicator:
    """numpy's arrays with no MPI. All pass through rank 0, and each call finishes its work."""

    def __init__(self, meeting: StarMeeting) -> None:
        self.rank, self.world_size = meeting.rank, meeting.world_size
        self._meeting = meeting

    def _mine(self, array: np.ndarray) -> np.ndarray:
        return array[slice(*shard_bounds(len(array), self.rank, self.world_size))]

    def all_reduce(self, arrays: Sequence[np.ndarray]) -> None:
        for array in arrays:
            array[...] = self._meeting.combine(array, sum)

    def reduce_scatter(self, slices: Sequence[np.ndarray], arrays: Sequence[np.ndarray]) -> None:
        for mine, array in zip(slices, arrays, strict=True):
            mine[...] = self._mine(self._meeting.combine(array, sum))

    def all_gather(self, arrays: Sequence[np.ndarray]) -> None:
        for array in arrays:
            array[...] = self._meeting.combine(self._mine(array), np.concatenate)

    def exchange(self, outgoing: np.ndarray, to: int, incoming: np.ndarray, source: int) -> None:
        start = sum(self._meeting.share(len(outgoing))[:source])
        incoming[...] = self._meeting.combine(outgoing, np.concatenate)[start:][: len(incoming)]

    def wait(self) -> None:
        pass
