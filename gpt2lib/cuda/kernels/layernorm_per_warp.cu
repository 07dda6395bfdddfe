// Built from the notebook A3/02_reductions. Change it there, not here.
#include "real.cuh"
#include "warp_sum.cuh"

// Each warp normalises one row: its lanes read 32 neighbouring channels at a time.
extern "C" __global__ void layernorm_per_warp(
    real* out, const real* x, const real* weight, const real* bias, int N, int C) {
    size_t row = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) / 32;
    if (row >= N) return;  // the whole warp leaves together
    x += row * C;
    out += row * C;
    int lane = threadIdx.x % 32;
    float sum = 0.0f, squares = 0.0f;
    for (int c = lane; c < C; c += 32) sum += float(x[c]);
    float mean = warp_sum(sum) / C;
    for (int c = lane; c < C; c += 32) squares += (float(x[c]) - mean) * (float(x[c]) - mean);
    float rstd = rsqrtf(warp_sum(squares) / C + 1e-5f);
    for (int c = lane; c < C; c += 32) {
        out[c] = real((float(x[c]) - mean) * rstd * float(weight[c]) + float(bias[c]));
    }
}
