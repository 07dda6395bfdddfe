// add_partials for layer norm's two gradients in one launch, since it has little to do but wait.
// A block is (32, 32) threads, and takes 32 columns of one of them. partials is (2, rows, C).
#include "warp_sum.cuh"

#ifndef MOST_ROWS
#define MOST_ROWS 132
#endif

extern "C" __global__ void __launch_bounds__(1024) add_both_partials(
    float* dweight, float* dbias, const float* partials, int rows, int C) {
    __shared__ float sums[32][33];
    float* total = blockIdx.y == 0 ? dweight : dbias;
    int read = blockIdx.x * 32 + threadIdx.x, written = blockIdx.x * 32 + threadIdx.y;
    bool writer = threadIdx.x == 0 && written < C;
    float before = writer ? total[written] : 0.0f, sum = 0.0f;
    #pragma unroll
    for (int n = 0; n < (MOST_ROWS + 31) / 32; n++) {  // every load is under way at once
        int row = 32 * n + threadIdx.y;
        sum += row < rows && read < C ? partials[(blockIdx.y * rows + row) * C + read] : 0.0f;
    }
    sums[threadIdx.x][threadIdx.y] = sum;
    __syncthreads();
    sum = warp_sum(sums[threadIdx.y][threadIdx.x]);
    if (writer) total[written] = before + sum;
}
