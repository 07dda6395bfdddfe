// Built from the notebook A3/02_reductions. Change it there, not here.
#include "real.cuh"

// Each thread normalises one whole row, with the loops that a CPU would run.
extern "C" __global__ void layernorm_per_thread(
    real* out, const real* x, const real* weight, const real* bias, int N, int C) {
    size_t row = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= N) return;
    x += row * C;
    out += row * C;
    float sum = 0.0f, squares = 0.0f;
    for (int c = 0; c < C; c++) sum += float(x[c]);
    float mean = sum / C;
    for (int c = 0; c < C; c++) squares += (float(x[c]) - mean) * (float(x[c]) - mean);
    float rstd = rsqrtf(squares / C + 1e-5f);
    for (int c = 0; c < C; c++) {
        out[c] = real((float(x[c]) - mean) * rstd * float(weight[c]) + float(bias[c]));
    }
}
