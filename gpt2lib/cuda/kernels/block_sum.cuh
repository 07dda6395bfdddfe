// Built from the notebook A3/02_reductions. Change it there, not here.
#include "warp_sum.cuh"

// The sum of x over a block of 1 to 32 whole warps. Every thread calls it, and gets the sum.
// A kernel may call it again at once.
__device__ float block_sum(float x) {
    __shared__ float of_warp[32];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    x = warp_sum(x);
    if (lane == 0) of_warp[warp] = x;
    __syncthreads();
    x = lane < blockDim.x / 32 ? of_warp[lane] : 0.0f;
    __syncthreads();
    return warp_sum(x);
}
