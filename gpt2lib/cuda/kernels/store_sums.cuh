// Built from the notebook A3/04_tensor_cores. Change it there, not here.
#include "product.cuh"
#include "mma.cuh"

constexpr int RUN = 16 / sizeof(result);  // the outputs in one 128-bit store
using Staging = float[16][64 + 8];        // a warp's own piece of shared memory

// Finish RUN neighbouring outputs.
__device__ void store_run(result* to, const float* sums, const float* bias, bool accumulate) {
    alignas(16) float totals[RUN];
    alignas(16) result run[RUN] = {};
    for (int k = 0; k < RUN / 4; k++) ((float4*)totals)[k] = ((const float4*)sums)[k];
    if (accumulate) *(int4*)run = *(int4*)to;
    for (int k = 0; k < RUN; k++) run[k] = result(totals[k] + bias[k] + float(run[k]));
    *(int4*)to = *(int4*)run;
}

// Write the 16 x 64 outputs whose corner is out[top, left]. A lane holds scattered pairs of them,
// so they pass through shared memory, and leave in whole lines.
__device__ __forceinline__ void store_sums(
    result* out, const Sums (&squares)[4], Staging& staging, const real* bias, bool accumulate,
    int M, int N, int top, int left) {
    #pragma unroll
    for (int i = 0; i < 32; i += 2) {
        const float* pair = squares[i / 8].values + i % 8;
        *(float2*)&staging[row_of(i)][column_of(i)] = {pair[0], pair[1]};
    }
    __syncwarp();
    constexpr int PER_ROW = 64 / RUN;
    int lane = threadIdx.x % 32, column = lane % PER_ROW * RUN;
    bool inside = left + column < N;
    float added[RUN];
    for (int k = 0; k < RUN; k++) added[k] = bias && inside ? float(bias[left + column + k]) : 0.0f;
    #pragma unroll
    for (int first = 0; first < 16; first += 32 / PER_ROW) {
        int row = first + lane / PER_ROW;
        result* to = out + (size_t)(top + row) * N + left + column;
        if (inside && top + row < M) store_run(to, &staging[row][column], added, accumulate);
    }
    __syncwarp();
}
