// Built from the notebook A3/05_attention. Change it there, not here.
#include "head.cuh"

// The keys' and the values' thirds of dqkv, one key and its value for each thread.
//   dqkv:       (B, T, 3C); those two thirds are written
//   dout:       (B, T, C)
//   lse, delta: (B, NH, T), a number for each query
//   qkv:        (B, T, 3C)
extern "C" __global__ void attention_backward_keys(
    real* dqkv, const real* dout, const float* lse, const float* delta, const real* qkv, int T) {
    int s = blockIdx.x * blockDim.x + threadIdx.x;
    if (s >= T) return;
    Rows<const real> q = head_of(qkv, T, QUERIES), k = head_of(qkv, T, KEYS);
    Rows<const real> v = head_of(qkv, T, VALUES), dy = head_of(dout, T);
    Rows<real> dk = head_of(dqkv, T, KEYS), dv = head_of(dqkv, T, VALUES);
    float key[HS], value[HS], dkey[HS] = {}, dvalue[HS] = {};
    for (int c = 0; c < HS; c++) key[c] = float(k[s][c]), value[c] = float(v[s][c]);
    for (int t = T - 1; t >= s; t--) {  // downwards, so that a warp's threads share each query
        float dot = 0.0f, dweight = 0.0f;
        for (int c = 0; c < HS; c++) dot += float(q[t][c]) * key[c];
        for (int c = 0; c < HS; c++) dweight += float(dy[t][c]) * value[c];
        float weight = __expf(dot * rsqrtf(HS) - lse[statistic(t, T)]);
        float ddot = weight * (dweight - delta[statistic(t, T)]) * rsqrtf(HS);
        for (int c = 0; c < HS; c++) dkey[c] += ddot * float(q[t][c]);
        for (int c = 0; c < HS; c++) dvalue[c] += weight * float(dy[t][c]);
    }
    for (int c = 0; c < HS; c++) dk[s][c] = real(dkey[c]), dv[s][c] = real(dvalue[c]);
}
