// Built from the notebook A3/02_reductions. Change it there, not here.
#include "row.cuh"
#include "block_sum.cuh"
#include "store_floats.cuh"

// All three gradients of layer norm, in one pass. There may be fewer blocks than rows.
//   dx:                       (N, C), accumulates
//   dweight_part, dbias_part: (gridDim.x, C), written: each block's sums over its own rows
//   dout, x:                  (N, C)
//   mean, rstd:               (N,)
//   weight:                   (C,)
extern "C" __global__ void __launch_bounds__(1024) layernorm_backward(
    real* dx, float* dweight_part, float* dbias_part, const real* dout, const float* mean,
    const float* rstd, const real* x, const real* weight, int N, int C) {
    Pack w = load_row(weight, 0, C), dweight = {}, dbias = {};
    for (int row = blockIdx.x; row < N; row += gridDim.x) {
        Pack dy = load_row(dout, row, C), norm = load_row(x, row, C), total = load_row(dx, row, C);
        float centre = mean[row], scale = rstd[row], sum = 0.0f, along = 0.0f;
        for (int k = 0; k < PACK; k++) {
            norm[k] = (norm[k] - centre) * scale;
            dweight[k] += dy[k] * norm[k];
            dbias[k] += dy[k];
            dy[k] *= w[k];  // now the gradient of norm
            sum += dy[k];
            along += dy[k] * norm[k];
        }
        sum = block_sum(sum) / C;
        along = block_sum(along) / C;
        for (int k = 0; k < PACK; k++) total[k] += scale * (dy[k] - sum - norm[k] * along);
        store_row(dx, row, C, total);
    }
    if (!has_channels(C)) return;
    size_t mine = (size_t)blockIdx.x * C + threadIdx.x * PACK;
    store_floats(dweight_part + mine, dweight);
    store_floats(dbias_part + mine, dbias);
}
