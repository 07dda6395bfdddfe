// Built from the notebook A3/05_attention. Change it there, not here.
#include "head.cuh"

// The queries' third of dqkv, one query for each thread. Each weight is made again from lse.
extern "C" __global__ void attention_backward_queries(
    real* dqkv, const real* dout, const float* lse, const float* delta, const real* qkv, int T) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    if (t >= T) return;
    Rows<const real> q = head_of(qkv, T, QUERIES), k = head_of(qkv, T, KEYS);
    Rows<const real> v = head_of(qkv, T, VALUES), dy = head_of(dout, T);
    float query[HS], dmixed[HS], dquery[HS] = {};
    for (int c = 0; c < HS; c++) query[c] = float(q[t][c]), dmixed[c] = float(dy[t][c]);
    for (int s = 0; s <= t; s++) {
        float dot = 0.0f, dweight = 0.0f;
        for (int c = 0; c < HS; c++) dot += query[c] * float(k[s][c]);
        for (int c = 0; c < HS; c++) dweight += dmixed[c] * float(v[s][c]);
        float weight = __expf(dot * rsqrtf(HS) - lse[statistic(t, T)]);
        float ddot = weight * (dweight - delta[statistic(t, T)]) * rsqrtf(HS);
        for (int c = 0; c < HS; c++) dquery[c] += ddot * float(k[s][c]);
    }
    for (int c = 0; c < HS; c++) head_of(dqkv, T, QUERIES)[t][c] = real(dquery[c]);
}
