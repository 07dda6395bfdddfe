// Built from the notebook A3/05_attention. Change it there, not here.
#include "head.cuh"
#include "warp_sum.cuh"

// delta (B, NH, T) = the dot product of each head's dout and out. A warp takes one position.
extern "C" __global__ void attention_delta(float* delta, const real* dout, const real* out, int T) {
    int t = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (t >= T) return;
    Rows<const real> dy = head_of(dout, T), y = head_of(out, T);
    float sum = 0.0f;
    for (int c = lane; c < HS; c += 32) sum += float(dy[t][c]) * float(y[t][c]);
    sum = warp_sum(sum);
    if (lane == 0) delta[statistic(t, T)] = sum;
}
