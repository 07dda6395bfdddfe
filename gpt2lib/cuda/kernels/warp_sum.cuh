// Built from the notebook A3/02_reductions. Change it there, not here.
// The sum of x over the 32 lanes of a warp. Every lane calls it, and every lane gets the sum.
__device__ float warp_sum(float x) {
    for (int distance = 16; distance > 0; distance /= 2) {
        x += __shfl_xor_sync(0xffffffff, x, distance);
    }
    return x;
}
