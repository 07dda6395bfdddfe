// Built from the notebook A3/02_reductions. Change it there, not here.
#include "row.cuh"
#include "block_sum.cuh"

// Layer norm of the row that the block holds. Every thread of the block calls it.
//   x, weight, bias: this thread's packs; zeros if it has no channels
//   mean, rstd:      where the row's two statistics go; one thread writes them
// Returns this thread's pack of the output.
__device__ Pack normalise(Pack x, Pack weight, Pack bias, float* mean, float* rstd, int C) {
    float sum = 0.0f, squares = 0.0f;
    for (int k = 0; k < PACK; k++) sum += x[k];
    float centre = block_sum(sum) / C;
    for (int k = 0; k < PACK; k++) squares += (x[k] - centre) * (x[k] - centre);
    float scale = rsqrtf(block_sum(has_channels(C) ? squares : 0.0f) / C + EPS);
    if (threadIdx.x == 0) {
        *mean = centre;
        *rstd = scale;
    }
    for (int k = 0; k < PACK; k++) x[k] = (x[k] - centre) * scale * weight[k] + bias[k];
    return x;
}
