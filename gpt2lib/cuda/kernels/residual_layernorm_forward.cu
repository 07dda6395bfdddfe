// Built from the notebook A3/02_reductions. Change it there, not here.
#include "normalise.cuh"

// sum = x + branch, and out = the layer norm of sum, reading x and branch once and sum never.
// There may be fewer blocks than rows.
//   sum, out:     (N, C), written
//   mean, rstd:   (N,), written
//   x, branch:    (N, C)
//   weight, bias: (C,)
extern "C" __global__ void __launch_bounds__(1024) residual_layernorm_forward(
    real* sum, real* out, float* mean, float* rstd, const real* x, const real* branch,
    const real* weight, const real* bias, int N, int C) {
    Pack w = load_row(weight, 0, C), b = load_row(bias, 0, C);
    for (int row = blockIdx.x; row < N; row += gridDim.x) {
        Pack total = load_row(x, row, C), added = load_row(branch, row, C);
        for (int k = 0; k < PACK; k++) total[k] = float(real(total[k] + added[k]));
        store_row(sum, row, C, total);
        store_row(out, row, C, normalise(total, w, b, mean + row, rstd + row, C));
    }
}
