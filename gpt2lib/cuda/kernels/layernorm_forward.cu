// Built from the notebook A3/02_reductions. Change it there, not here.
#include "normalise.cuh"

// Each block takes every gridDim.x-th row, so it loads the gains and biases only once.
//   out, x: (N, C)    mean, rstd: (N,)    weight, bias: (C,)
extern "C" __global__ void __launch_bounds__(1024) layernorm_forward(
    real* out, float* mean, float* rstd, const real* x, const real* weight, const real* bias,
    int N, int C) {
    Pack w = load_row(weight, 0, C), b = load_row(bias, 0, C);
    for (int row = blockIdx.x; row < N; row += gridDim.x) {
        store_row(out, row, C, normalise(load_row(x, row, C), w, b, mean + row, rstd + row, C));
    }
}
