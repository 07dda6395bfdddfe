// Built from the notebook A3/07_two_ends. Change it there, not here.
// The largest x in the warp, for every lane of it.
__device__ float warp_max(float x) {
    for (int d = 16; d > 0; d /= 2) x = fmaxf(x, __shfl_xor_sync(0xffffffff, x, d));
    return x;
}

// The largest x in a block of 1 to 32 whole warps, for every thread of it.
__device__ float block_max(float x) {
    __shared__ float of_warp[32];
    int lane = threadIdx.x % 32;
    x = warp_max(x);
    if (lane == 0) of_warp[threadIdx.x / 32] = x;
    __syncthreads();
    x = lane < blockDim.x / 32 ? of_warp[lane] : -INFINITY;
    __syncthreads();  // all have read before another call can write
    return warp_max(x);
}
