// Built from the notebook A3/03_matmul. Change it there, not here.
#include "product.cuh"
#include "load_tile.cuh"

// out = A @ B + bias. A block computes one TILE x TILE tile of out, an element for each thread.
//   out:  (M, N), written, or added to if `accumulate`
//   a, b: A (M, K) and B (K, N), stored as A_TRANSPOSED and B_TRANSPOSED say
//   bias: (N,), or null
extern "C" __global__ void __launch_bounds__(TILE * TILE) matmul_tiled(
    result* out, const real* a, const real* b, const real* bias, int M, int N, int K,
    bool accumulate) {
    __shared__ SharedTile a_tile, b_tile;
    int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    float sum = 0.0f;
    for (int start = 0; start < K; start += TILE) {
        load_tile(a_tile, a, A_TRANSPOSED, M, K, top, start);
        load_tile(b_tile, b, B_TRANSPOSED, K, N, start, left);
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += a_tile[threadIdx.y][k] * b_tile[k][threadIdx.x];
        __syncthreads();
    }
    size_t row = top + threadIdx.y, column = left + threadIdx.x;
    if (row >= M || column >= N) return;
    if (bias) sum += float(bias[column]);
    if (accumulate) sum += float(out[row * N + column]);
    out[row * N + column] = result(sum);
}
