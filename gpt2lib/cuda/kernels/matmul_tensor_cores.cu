// Built from the notebook A3/04_tensor_cores. Change it there, not here.
#include "multiply_tiles.cuh"
#include "store_sums.cuh"

struct Slice { TileA a; TileB b; };
constexpr int BAND = 8;  // blocks go down a band of 8 rows of tiles, so they share B in the cache

// out = A @ B + bias in bf16, with the arguments of matmul_tiled. Blocks with blockIdx.y = y take
// every gridDim.y-th slice of K, and write their own out[y].
extern "C" __global__ void __launch_bounds__(THREADS, 2) matmul_tensor_cores(
    result* out, const bf16* a, const bf16* b, const real* bias, int M, int N, int K,
    bool accumulate) {
    extern __shared__ Slice slices[];  // two: one is multiplied while the other is filled
    int per_band = BAND * ((N + BLOCK - 1) / BLOCK), within = blockIdx.x % per_band;
    int top = (blockIdx.x / per_band * BAND + within % BAND) * BLOCK, left = within / BAND * BLOCK;
    if (top >= M) return;
    int warp = threadIdx.x / 32, warp_top = warp / 2 * 64, warp_left = warp % 2 * 64;

    auto fill = [&](Slice& slice, int k) {
        start_copy(slice.a, a, A_TRANSPOSED ? M : K, M, K, top, k);
        start_copy(slice.b, b, B_TRANSPOSED ? K : N, K, N, k, left);
        __pipeline_commit();
    };
    Sums sums[4][4] = {};
    int first = blockIdx.y * DEPTH, step = gridDim.y * DEPTH;
    fill(slices[0], first);
    for (int k = first, now = 0; k < K; k += step, now = 1 - now) {
        __pipeline_wait_prior(0);  // this thread's copies have landed
        __syncthreads();           // so have everyone's, and the other slice is no longer read
        if (k + step < K) fill(slices[1 - now], k + step);
        multiply_tiles(sums, slices[now].a, slices[now].b, warp_top, warp_left);
    }

    __syncthreads();  // no warp reads the slices any more, so their memory can be used again
    Staging& staging = reinterpret_cast<Staging*>(slices)[warp];
    out += (size_t)blockIdx.y * M * N;
    #pragma unroll
    for (int i = 0; i < 4; i++) {
        store_sums(out, sums[i], staging, bias, accumulate, M, N, top + warp_top + 16 * i,
                   left + warp_left);
    }
}
