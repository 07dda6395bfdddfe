"""A meeting over sockets: rank 0 has a connection to each of the others."""

import contextlib
import json
import os
import queue
import socket
import sys
import threading
from typing import Any, NoReturn

_GOODBYE = {"goodbye": True}


def send(connection: socket.socket, message: dict[str, Any]) -> None:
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
        self._inbox: dict[int, queue.Queue[Any]] = {peer: queue.Queue() for peer in self._peers}
        for peer, connection in self._peers.items():
            _keep_alive(connection)
            threading.Thread(target=self._listen, args=(peer,), daemon=True).start()

    def _listen(self, peer: int) -> None:
        with contextlib.suppress(OSError, ValueError), self._peers[peer].makefile("rb") as lines:
            for message in map(json.loads, lines):
                if "died" in message:
                    self._mourn(message["died"])
                self._inbox[peer].put(message)
                if message == _GOODBYE:
                    return
        self._mourn(peer)

    def _mourn(self, dead: int) -> NoReturn:
        print(f"error: rank {dead} has died, so rank {self.rank} stops", file=sys.stderr)
        self._tell_all({"died": dead})
        self.abort(1)

    def _tell_all(self, message: dict[str, Any]) -> None:
        for connection in self._peers.values():
            with contextlib.suppress(OSError):  # its listener reports the death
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
