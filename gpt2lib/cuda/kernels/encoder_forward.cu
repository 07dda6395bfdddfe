// Built from the notebook A3/07_two_ends. Change it there, not here.
#include "pack.cuh"

// out[b, t] = wte[tokens[b, t]] + wpe[t], one pack of out for each thread.
//   out:    (N, C), written, where N = B * T and C is a multiple of PACK
//   tokens: (N,)    wte: (V, C)    wpe: (P, C)
extern "C" __global__ void encoder_forward(
    real* out, const int* tokens, const real* wte, const real* wpe, int N, int T, int C) {
    size_t i = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) * PACK;
    if (i >= (size_t)N * C) return;
    int row = i / C, c = i % C;
    Pack sum = load_pack(wte + (size_t)tokens[row] * C + c);
    Pack position = load_pack(wpe + (size_t)(row % T) * C + c);
    for (int k = 0; k < PACK; k++) sum[k] += position[k];
    store_pack(out + i, sum);
}
