// Built from the notebook A3/03_matmul. Change it there, not here.
#include "pack.cuh"
#include "store_floats.cuh"

// Partial sums of the columns of dout. Along x, each thread of the grid has a pack of columns, and
// there may be threads to spare. Along y, each block has a run of `each` rows, except that
// the last run stops at row N.
//   partials: (gridDim.y, C), written
//   dout:     (N, C), where C is a multiple of PACK
extern "C" __global__ void bias_backward(
    float* partials, const real* dout, int N, int C, int each) {
    int column = (blockIdx.x * blockDim.x + threadIdx.x) * PACK;
    if (column >= C) return;
    int first = blockIdx.y * each, last = min(first + each, N);
    Pack sum = {};
    #pragma unroll 8  // so that several rows' loads are under way at once
    for (int row = first; row < last; row++) {
        Pack pack = load_pack(dout + (size_t)row * C + column);
        for (int k = 0; k < PACK; k++) sum[k] += pack[k];
    }
    store_floats(partials + (size_t)blockIdx.y * C + column, sum);
}
