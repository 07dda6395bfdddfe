// Built from the notebook A3/02_reductions. Change it there, not here.
#include "pack.cuh"

constexpr float EPS = 1e-5f;  // added to the variance, as in A1

// A block holds a row of C channels, one pack in each thread. A block is whole warps, so its
// last threads may have no channels. They load zeros, and store nothing.
__device__ bool has_channels(int C) { return threadIdx.x * PACK < C; }

// This thread's pack of one row of a (rows, C) matrix. A (C,) vector is row 0.
__device__ Pack load_row(const real* matrix, size_t row, int C) {
    return has_channels(C) ? load_pack(matrix + row * C + threadIdx.x * PACK) : Pack{};
}

__device__ void store_row(real* matrix, size_t row, int C, Pack pack) {
    if (has_channels(C)) store_pack(matrix + row * C + threadIdx.x * PACK, pack);
}
