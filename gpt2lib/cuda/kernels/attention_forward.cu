// Built from the notebook A3/05_attention. Change it there, not here.
#include "head.cuh"
#include "online_softmax.cuh"

// Causal attention, one query for each thread, with no T x T matrix anywhere.
//   out: (B, T, C), written
//   lse: (B, NH, T), written: the log of the sum of exp(score) over the keys that a query sees
//   qkv: (B, T, 3C)
extern "C" __global__ void attention_forward(real* out, float* lse, const real* qkv, int T) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    if (t >= T) return;
    Rows<const real> q = head_of(qkv, T, QUERIES), k = head_of(qkv, T, KEYS);
    Rows<const real> v = head_of(qkv, T, VALUES);
    Rows<real> y = head_of(out, T);
    float query[HS], mixed[HS] = {};
    for (int c = 0; c < HS; c++) query[c] = float(q[t][c]) * rsqrtf(HS);
    Softmax softmax;
    for (int s = 0; s <= t; s++) {
        float score = 0.0f;
        for (int c = 0; c < HS; c++) score += query[c] * float(k[s][c]);
        float shrink = raise_max(softmax, score);
        float weight = add_score(softmax, score);
        for (int c = 0; c < HS; c++) mixed[c] = mixed[c] * shrink + weight * float(v[s][c]);
    }
    for (int c = 0; c < HS; c++) y[t][c] = real(mixed[c] / softmax.sum);
    lse[statistic(t, T)] = softmax.max + logf(softmax.sum);
}
