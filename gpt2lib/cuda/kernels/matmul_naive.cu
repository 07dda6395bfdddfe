// Built from the notebook A3/03_matmul. Change it there, not here.
#include "real.cuh"

// out = x @ weight.T + bias, one output for each thread of a 2-D grid. The grid's .x picks the
// column of out, and its .y the row. It may overhang both edges.
//   out: (M, N), written    x: (M, K)    weight: (N, K)    bias: (N,), or null
extern "C" __global__ void matmul_naive(
    real* out, const real* x, const real* weight, const real* bias, int M, int N, int K) {
    size_t row = blockIdx.y * blockDim.y + threadIdx.y;
    size_t column = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M || column >= N) return;
    float sum = bias ? float(bias[column]) : 0.0f;
    for (int k = 0; k < K; k++) sum += float(x[row * K + k]) * float(weight[column * K + k]);
    out[row * N + column] = real(sum);
}
