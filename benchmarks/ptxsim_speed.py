"""Time ptxsim, with every check on, on a layer norm, a tiled matrix product and one for Hopper.

    python benchmarks/ptxsim_speed.py

Each time is the median of seven launches after one to warm up; compiling is timed apart. A wrong
result or a finding ends the run.
"""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # the corpus lives with the tests

import ptxsim
from tests.ptxsim.corpus import hopper

SOURCE = r"""
__device__ float block_sum(float value, float* partial) {
    for (int distance = 16; distance > 0; distance /= 2)
        value += __shfl_xor_sync(0xffffffff, value, distance);
    __syncthreads();
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
    __syncthreads();
    float total = 0;
    for (int warp = 0; warp < blockDim.x / 32; warp++) total += partial[warp];
    return total;
}

extern "C" __global__ void layernorm(float* out, const float* x, const float* weight,
                                     const float* bias, int C) {
    __shared__ float partial[32];
    x += blockIdx.x * C;
    out += blockIdx.x * C;
    float sum = 0, squares = 0;
    for (int c = threadIdx.x; c < C; c += blockDim.x) sum += x[c];
    float mean = block_sum(sum, partial) / C;
    for (int c = threadIdx.x; c < C; c += blockDim.x) squares += (x[c] - mean) * (x[c] - mean);
    float rstd = rsqrtf(block_sum(squares, partial) / C + 1e-5f);
    for (int c = threadIdx.x; c < C; c += blockDim.x)
        out[c] = (x[c] - mean) * rstd * weight[c] + bias[c];
}

extern "C" __global__ void matmul(float* out, const float* a, const float* b, int N) {
    __shared__ float tile_a[16][16], tile_b[16][16];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    float sum = 0;
    for (int start = 0; start < N; start += 16) {
        tile_a[y][x] = a[row * N + start + x];
        tile_b[y][x] = b[(start + y) * N + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += tile_a[y][k] * tile_b[k][x];
        __syncthreads();
    }
    out[row * N + column] = sum;
}
"""


def measure(
    label: str, name: str, launch: tuple[Any, ...], expected: np.ndarray, source: str = SOURCE
) -> None:
    start = time.perf_counter()
    kernel = ptxsim.Kernel(source, name)
    kernel.max_dynamic_shared_size_bytes = hopper.MATMUL_SHARED
    compiling = time.perf_counter() - start
    out, seconds = launch[2][0] if source is SOURCE else launch[2][2].mapped, []
    for _ in range(8):
        out.fill(np.nan)
        start = time.perf_counter()
        report = kernel(*launch)
        seconds.append(time.perf_counter() - start)
        if report.findings or not np.linalg.norm(out - expected) < 1e-5 * np.linalg.norm(expected):
            sys.exit(f"{label} went wrong:\n{report}")
    median, first = statistics.median(seconds[1:]), seconds[0]
    print(f"{label:<22}{median:.3f} s  (compiling {compiling:.2f} s, first launch {first:.2f} s)")


def main() -> None:
    rng = np.random.default_rng(0)
    x, weight, bias = (rng.standard_normal(shape, np.float32) for shape in ((64, 768), 768, 768))
    centred = x - x.mean(axis=1, keepdims=True)
    expected = centred / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5) * weight + bias
    arguments = (np.empty_like(x), x, weight, bias, np.int32(768))
    measure("layer norm 64 x 768", "layernorm", ((64,), (256,), arguments), expected)

    a, b = rng.standard_normal((2, 128, 128), np.float32)
    launch = ((8, 8), (16, 16), (np.empty_like(a), a, b, np.int32(128)))
    measure("tiled matmul 128^3", "matmul", launch, a @ b)

    case = hopper.matmul("", 256, 256, 256, blocks=2)
    left, right, out = case.args[:3]
    product = (left.astype("f4") @ right.astype("f4").T).astype(out.dtype).astype("f4")
    on_hopper = (case.grid, case.block, case.mapped(case.args), case.shared_mem)
    measure("Hopper matmul 256^3", case.kernel, on_hopper, product, case.source)


if __name__ == "__main__":
    main()
