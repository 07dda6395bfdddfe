"""Meeting by TCP and by a folder. Every socket is on the loopback, and belongs to these tests."""

import json
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack

import pytest

from gpt2lib import train
from gpt2lib.distributed import init_process_group
from gpt2lib.distributed.process_group import RendezvousFailed
from gpt2lib.distributed.sockets import NOTE, by_folder, by_tcp

HOST = "127.0.0.1"


@pytest.fixture
def port():
    """Bound but not listening: nobody else is given it, and on Linux rank 0 may still take it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        number = holder.getsockname()[1]
        if sys.platform != "linux":
            holder.close()
        yield number


@pytest.fixture
def pool():
    with ThreadPoolExecutor(6) as threads:
        yield threads


@pytest.fixture(params=["tcp", "fs"])
def method(request):
    return request.param


@pytest.fixture
def arrive(method, port, tmp_path, pool):
    """Starts a rank that meets the others, and trades a value with them."""

    def be(rank, world_size, timeout):
        if method == "tcp":
            return talk(by_tcp(f"{HOST}:{port}", rank, world_size, timeout))
        return talk(by_folder(tmp_path, rank, world_size, timeout, host=HOST))

    return lambda rank, world_size, timeout=20: pool.submit(be, rank, world_size, timeout)


def talk(meeting):
    heard = meeting.share(10 * meeting.rank)
    meeting.leave()
    return heard


def test_ranks_meet_in_any_order_and_can_do_so_again_at_once(arrive, tmp_path):
    for order in ([3, 1, 2, 0], [0, 2, 1, 3]):
        ranks = [arrive(rank, 4) for rank in order]
        assert [rank.result() for rank in ranks] == [[0, 10, 20, 30]] * 4
    assert not list(tmp_path.iterdir())


def call_rank_0(method, port, folder):
    for _ in range(400):
        try:
            number = port if method == "tcp" else json.loads((folder / NOTE).read_bytes())[1]
            return socket.create_connection((HOST, number))
        except OSError:
            time.sleep(0.05)
    pytest.fail("rank 0 is not listening")


def test_stray_and_silent_connections_do_not_derail_a_meeting(arrive, method, port, tmp_path):
    other_job = json.dumps({"job": "another", "rank": 1, "world_size": 2}).encode() + b"\n"
    strays = b"", b'{"job"', b"GET / HTTP/1.1\r\n\r\n", b"\xff\0\n", b"7\n", b"[" * 5000, other_job
    host = arrive(0, 2)
    with ExitStack() as connections:
        call_rank_0(method, port, tmp_path).close()
        for words in strays:
            connections.enter_context(call_rank_0(method, port, tmp_path)).sendall(words)
        assert arrive(1, 2, 5).result() == host.result() == [0, 10]


@pytest.mark.parametrize("stale", ["half written", "nobody there", "silent", "talkative"])
def test_a_stale_note_does_not_derail_a_meeting(tmp_path, port, pool, stale):
    with ExitStack() as sockets:
        server = sockets.enter_context(socket.create_server((HOST, 0)))
        server.settimeout(20)
        note = json.dumps(
            [[HOST], port if stale == "nobody there" else server.getsockname()[1], "x"]
        )
        (tmp_path / NOTE).write_text(note[:9] if stale == "half written" else note)
        guest = pool.submit(lambda: talk(by_folder(tmp_path, 1, 2, 10, host=HOST)))
        if stale in ("silent", "talkative"):  # the old port now belongs to some other program
            sockets.enter_context(server.accept()[0]).sendall(b"hello\n" * (stale == "talkative"))
        else:
            time.sleep(0.2)
        assert talk(by_folder(tmp_path, 0, 2, 10, host=HOST)) == guest.result() == [0, 10]


def test_a_duplicate_or_a_rank_of_another_size_is_turned_away_and_the_rest_meet(arrive):
    host, twins = arrive(0, 3), [arrive(1, 3), arrive(1, 3)]
    late = next(as_completed(twins))
    assert "the place of rank 1 is not free" in str(late.exception())
    assert "rank 0 counts 3 ranks" in str(arrive(2, 4).exception())
    twins.remove(late)
    assert arrive(2, 3).result() == twins[0].result() == host.result() == [0, 10, 20]


def test_a_rank_that_never_arrives_is_named_to_all(arrive):
    for rank in [arrive(1, 3), arrive(0, 3, timeout=1.5)]:
        with pytest.raises(RendezvousFailed, match="rank 2 did not arrive within 1.5 s"):
            rank.result()
    with pytest.raises(RendezvousFailed, match="no welcome from rank 0"):
        arrive(1, 2, timeout=0.2).result()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("tcp", 0, 2), "-ps"),
        (("fs", 0, 2), "-pf"),
        (("tcp", 2, 2, HOST), "no rank 2 among 2"),
        (("tcp", 0, 2, f"{HOST}:http"), "not HOST or HOST:PORT"),
    ],
)
def test_a_meeting_that_is_badly_described_is_refused(arguments, said):
    with pytest.raises(RendezvousFailed, match=said):
        init_process_group(*arguments)


def test_the_trainers_flags_lead_to_the_meeting(toy, method, port, tmp_path):
    address = f"{HOST}:{port}" if method == "tcp" else HOST
    flags = toy.flags(f"-pi {method} -pn 3 -pr 0 -ps {address} --meeting-timeout 0.1 -pf", tmp_path)
    assert "rank 1, 2 did not arrive" in toy.command(train.main, *flags, status=1).err


RANK = """
import sys, time
from gpt2lib.distributed import init_process_group
meeting = init_process_group(sys.argv[1], int(sys.argv[2]), 3, sys.argv[3], sys.argv[4], 60)
print("met", meeting.share(meeting.rank), flush=True)
time.sleep(600)  # as if inside a collective that will never end
"""


@pytest.mark.parametrize(("method", "victim"), [("tcp", 2), ("fs", 0)])
def test_a_killed_rank_is_named_and_takes_the_others_with_it(jobs, method, victim, port, tmp_path):
    address = f"{HOST}:{port}" if method == "tcp" else HOST
    ranks = [jobs.start(sys.executable, "-c", RANK, method, r, address, tmp_path) for r in range(3)]
    for rank in ranks:
        jobs.read_until(rank, "met [0, 1, 2]")
    assert len(jobs.alive()) == 3
    ranks.pop(victim).send_signal(signal.SIGKILL)
    for rank in ranks:
        assert rank.wait(30) == 1 and f"rank {victim} has died" in rank.stdout.read()
    assert not jobs.left_behind()
