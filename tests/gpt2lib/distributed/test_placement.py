"""Who gets which GPU and which slice, on made-up machines."""

import sys
from types import SimpleNamespace

import pytest

from gpt2lib.distributed import backends, init_process_group, launched_as
from gpt2lib.distributed.backends import device_for, placement_of
from gpt2lib.distributed.parallel import shard_bounds
from gpt2lib.distributed.process_group import RendezvousFailed


@pytest.mark.parametrize(
    ("hosts", "visible", "per_node", "devices"),
    [
        ("aaaa", 8, 8, [0, 1, 2, 3]),
        ("aaaa", 1, 8, [0, 0, 0, 0]),
        ("aaaaa", 4, 2, [0, 1, 0, 1, 0]),
        ("aabb", 4, 8, [0, 1, 0, 1]),
        ("abab", 4, 8, [0, 0, 1, 1]),
        ("abbb", 2, 8, [0, 0, 1, 0]),
    ],
)
def test_a_hosts_ranks_take_its_gpus_in_turn(hosts, visible, per_node, devices):
    assert [device_for(hosts, rank, visible, per_node) for rank in range(len(hosts))] == devices


def test_sharing_is_judged_by_host_and_bus():
    assert placement_of([("a", "01"), ("a", "02")]) == (False, True)
    assert placement_of([("a", "01"), ("b", "01")]) == (False, False)
    assert placement_of([("a", "01"), ("b", "01"), ("a", "01")]) == (True, False)


def take(monkeypatch, visible, rank_0_has):
    """Rank 1's card and the placement, where CUDA_VISIBLE_DEVICES lists these buses."""
    used = []

    def count():
        if not visible:
            raise RuntimeError("cudaErrorNoDevice")
        return len(visible)

    def device(index):
        return SimpleNamespace(pci_bus_id=visible[index], use=lambda: used.append(visible[index]))

    def share(mine):
        return [mine if isinstance(mine, str) else [mine[0], rank_0_has], mine]

    cuda = SimpleNamespace(Device=device, runtime=SimpleNamespace(getDeviceCount=count))
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cuda))
    found = backends.take_gpu(SimpleNamespace(rank=1, share=share), 8)
    return *used, found.sharing


def test_a_rank_chooses_among_the_gpus_that_it_is_shown(monkeypatch):
    assert take(monkeypatch, ["07", "03"], rank_0_has="07") == ("03", False)
    assert take(monkeypatch, ["03"], rank_0_has="07") == ("03", False)  # one each, as srun can give
    assert take(monkeypatch, ["07"], rank_0_has="07") == ("07", True)
    with pytest.raises(RendezvousFailed, match="rank 1 .* sees no GPU; see CUDA_VISIBLE_DEVICES"):
        take(monkeypatch, [], rank_0_has="07")


@pytest.mark.parametrize(
    ("size", "rank"),
    [
        ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
        ("PMI_SIZE", "PMI_RANK"),
        ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
    ],
)
def test_each_launcher_supplies_the_rank(monkeypatch, size, rank):
    monkeypatch.setenv(size, "4")
    monkeypatch.setenv(rank, "3")
    assert launched_as() == (3, 4)


def test_torchrun_counts_even_where_srun_started_it(monkeypatch):
    variables = {"SLURM_STEP_NUM_TASKS": 2, "SLURM_PROCID": 1, "TORCHELASTIC_RUN_ID": "none"}
    variables |= {"WORLD_SIZE": 16, "RANK": 9, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 1}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    assert launched_as() == (9, 16)


@pytest.mark.parametrize(
    ("mine", "others", "quota", "threads"),
    [
        (range(4), range(4), 64, 2),
        (range(4), range(4, 8), 64, 4),
        (range(1), range(1), 64, 1),
        (range(64), range(64), 6, 3),
    ],
)
def test_a_rank_has_threads_for_its_share_of_the_cores_that_it_was_given(
    monkeypatch, mine, others, quota, threads
):
    limits = []
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(mine), raising=False)
    monkeypatch.setattr("numba.get_num_threads", lambda: 64)
    monkeypatch.setattr("numba.set_num_threads", limits.append)
    monkeypatch.setattr("threadpoolctl.threadpool_limits", limits.append)
    monkeypatch.setattr(backends, "_quota", lambda: quota)
    group = SimpleNamespace(share=lambda own: [own, [own[0], [*others]], ["elsewhere", [*mine]]])
    backends.take_cores(group)
    assert limits == [threads, threads]


def test_a_batch_script_without_srun_is_one_rank(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "4")
    monkeypatch.setenv("SLURM_PROCID", "0")
    assert init_process_group().world_size == 1


def test_slices_cover_everything_once_and_differ_by_at_most_one():
    for n in (0, 1, 3, 16, 50):
        for W in range(1, 8):
            slices = [range(*shard_bounds(n, rank, W)) for rank in range(W)]
            assert [i for part in slices for i in part] == [*range(n)]
            assert max(map(len, slices)) - min(map(len, slices)) <= 1
