"""The call itself: arguments, refusals, counts and the report."""

import _thread
import signal
import threading
from xml.etree import ElementTree

import numpy as np
import pytest

import ptxsim

COPY = """__global__ void copy(float* out, const float* x, int stride, float scale) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = x[i * stride];
    out[i] = value * scale;
}"""
ONE = np.float32(1)


def floats(n):
    return np.arange(n, dtype=np.float32)


@pytest.fixture(scope="module")
def copy():
    return ptxsim.Kernel(COPY, "copy")


@pytest.mark.parametrize(("stride", "sectors"), [(0, 1), (1, 4), (2, 8), (8, 32), (32, 32)])
def test_a_line_counts_its_requests_sectors_and_bytes(copy, stride, sectors):
    report = copy((2,), (64,), (floats(128), floats(4096), stride, ONE))
    load, store = report.lines[3], report.lines[4]
    assert (load.requests, load.sectors, load.bytes) == (4, 4 * sectors, 512)
    assert (store.coalescing, store.bytes_per_access) == (1, 4)


@pytest.mark.parametrize(("pitch", "conflicts"), [(1, 0), (2, 1), (32, 31), (33, 0), (0, 0)])
def test_bank_conflicts_follow_the_pitch(pitch, conflicts):
    source = """__global__ void k(float* out, int pitch) { __shared__ float s[1056];
        for (int i = threadIdx.x; i < 1056; i += 32) s[i] = i;
        __syncthreads();
        out[threadIdx.x] = s[threadIdx.x * pitch]; }"""
    report = ptxsim.Kernel(source, "k")((1,), (32,), (floats(32), pitch))
    assert report.lines[4].bank_conflicts == report.totals.bank_conflicts == conflicts


@pytest.mark.parametrize("compiler", [None, "clang"])
def test_threads_that_parted_meet_again_before_the_next_line(compiler):
    source = """__global__ void k(float* out, const float* x, int group) {
        float sum = 0;
        #pragma unroll 1
        for (int j = 0; j < threadIdx.x / group % 2 * 3; j++) sum += x[j];
        out[threadIdx.x] = sum; }"""
    kernel = ptxsim.Kernel(source, "k", compiler=compiler)
    for group, divergent in ((1, 2), (32, 0)):
        report = kernel((1,), (64,), (floats(64), floats(3), group))
        assert (report.totals.store_requests, report.totals.divergent_branches) == (2, divergent)


def test_views_keep_their_own_bounds_their_alignment_and_their_overlap(copy):
    flat = floats(80)
    assert copy((1,), (33,), (flat[:32], flat[40:], 1, ONE)).findings[0].kind == "out-of-bounds"
    assert flat[31:33].tolist() == [71, 32]
    assert copy((1,), (32,), (flat, flat, 1, ONE)).findings == []
    assert copy((1,), (32,), (flat[1:], flat, 1, ONE)).findings[0].kind == "race"
    vector = ptxsim.Kernel("__global__ void k(float4* a) { a[0] = a[1]; }", "k")
    assert vector((1,), (1,), (flat[4:],)).findings == []
    assert vector((1,), (1,), (flat[1:],)).findings[0].kind == "misaligned"


@pytest.mark.parametrize(
    ("grid", "block", "args", "words"),
    [
        (1, (8,), (floats(8), floats(8), 1, ONE), "grid must be a tuple"),
        ((1.5,), (8,), (floats(8), floats(8), 1, ONE), "grid must be a tuple"),
        ((0,), (8,), (floats(8), floats(8), 1, ONE), "must lie between"),
        ((1,), (64, 32), (floats(8), floats(8), 1, ONE), "at most 1024 threads"),
        ((1,), (8,), (floats(8), floats(8)), r"4 arguments: \(out, x, stride, scale\)"),
        ((1,), (8,), (floats(8), floats(8), 1, 0.5), r"scale .* Pass np.float32\(0.5\)"),
        ((1,), (8,), (floats(8), floats(8), 1, 2), r"scale .* Pass np.float32\(2\)"),
        ((1,), (8,), (floats(8), floats(8), 2**40, ONE), "does not fit in 32 bits"),
        ((1,), (8,), (floats(8), np.ones(8), 1, ONE), "the array is float64"),
        ((1,), (8,), (floats(8), floats(16)[::2], 1, ONE), "x is a view with gaps"),
        ((1,), (8,), (floats(8), [1.0], 1, ONE), "x must be a numpy array"),
        ((1,), (8,), (floats(8), floats(8), floats(8), ONE), "stride is not a pointer"),
        ((1,), (8,), (np.frombuffer(bytes(32), "f4"), floats(8), 1, ONE), "read-only"),
    ],
)
def test_a_bad_launch_is_explained(copy, grid, block, args, words):
    with pytest.raises(ptxsim.BadLaunch, match=words):
        copy(grid, block, args)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ('asm volatile("barrier.cluster.arrive;");', "thread block clusters"),
        ('asm volatile("mov.u32 %0, %%clock;" : "=r"(*out));', r"clock\(\).*\n +3 \| asm"),
        ('asm volatile("fns.b32 %0, 1, 2, 3;" : "=r"(*out));', "fns.b32"),
        ('asm volatile("prmt.b32.f4e %0, 1, 2, 3;" : "=r"(*out));', "because of .f4e"),
        ("*out = fib(*out);", "recursion"),
    ],
)
def test_what_is_not_simulated_is_refused_by_name_and_line(code, words):
    fib = "__device__ int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
    with pytest.raises(ptxsim.Unsupported, match=words) as refusal:
        ptxsim.Kernel(f"{fib}\n__global__ void k(int* out) {{\n{code}\n}}", "k")
    assert refusal.value.line == (1 if words == "recursion" else 3)


LONG = """__global__ void k(float* x, int n) {
    for (int j = 0; j < n; j++) atomicAdd(x + threadIdx.x, 1);
}"""


@pytest.mark.parametrize("blocks", [10**6, 16_000])
def test_a_launch_that_is_too_big_is_refused_and_changes_nothing(blocks):
    x = np.zeros(256, np.float32)
    with pytest.raises(ptxsim.TooBig, match="try a few blocks"):
        ptxsim.Kernel(LONG, "k")((blocks,), (256,), (x, 500))
    assert not x.any()


def test_many_blocks_that_are_slow_together_are_not_a_hang():
    x = np.zeros(256, np.float32)
    report = ptxsim.Kernel(LONG, "k", patience=0.01)((64,), (256,), (x, 100))
    assert report.findings == [] and set(x) == {6400}


def test_an_interrupt_stops_an_endless_loop_and_changes_nothing():
    kernel, x = ptxsim.Kernel(LONG, "k", patience=1000), np.zeros(32, np.float32)
    kernel((1,), (32,), (x, 1))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, _thread.interrupt_main).start()
        kernel((1,), (32,), (x, 2**31 - 1))
    assert set(x) == {1}


def test_warnings_and_printf_are_shown(capsys):
    source = (
        '__global__ void k() {\nint unused;\nprintf("%d %5.2f %s\\n", threadIdx.x, .5, "a");\n}'
    )
    report = ptxsim.Kernel(source, "k")((1,), (2,), ())
    printed = capsys.readouterr()
    assert printed.out == report.output == "0  0.50 a\n1  0.50 a\n"
    assert "warning at line 2" in printed.err and report.warnings[0][0] == 2


def test_the_report_is_annotated_source_with_a_picture_per_access():
    source = COPY.replace("out[i] =", "if (i < 99) out[i] =")
    report = ptxsim.Kernel(source, "copy")((1,), (32,), (floats(31), floats(64), 2, ONE))
    page = ElementTree.fromstring(report._repr_html_().replace("<details open>", "<details>"))
    rows = ["".join(row.itertext()).strip() for row in page.iter("tr")]
    assert "x[i * stride]" in rows[2] and "8 sectors" in rows[2] and "i < 99" in rows[3]
    assert rows[4].startswith("out-of-bounds: thread 31")
    assert [len(list(svg.iter("line"))) for svg in page.iter("svg")] == [32, 31]
    assert "out-of-bounds at line 4" in repr(report)
