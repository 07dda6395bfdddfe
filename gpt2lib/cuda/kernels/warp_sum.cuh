// Draft
// The sum of x over the 32 lanes of a warp. Every lane calls it, and every lane gets the sum.
__device__ float warp_sum(float x) {
    // BEGIN SOLUTION
    // TODO: add up x across the warp in five shuffles
    // HINT: __shfl_xor_sync(0xffffffff, x, d) is the x of the lane whose number is ours ^ d
    for (int distance = 16; distance > 0; distance /= 2) {
        x += __shfl_xor_sync(0xffffffff, x, distance);
    }
    return x;
    // END SOLUTION
}
