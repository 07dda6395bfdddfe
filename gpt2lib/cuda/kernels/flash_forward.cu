// Built from the notebook A3/06_flash_attention. Change it there, not here.
#include "flash_tiles.cuh"
#include "flash_softmax.cuh"

// attention_forward on the tensor cores. A block takes 64 queries, 16 for each warp.
extern "C" __global__ void __launch_bounds__(THREADS) flash_forward(
    bf16* out, float* lse, const bf16* qkv, int T) {
    __shared__ Square keys[2], values[2];  // one pair is used while the other is filled
    int first = (gridDim.x - 1 - blockIdx.x) * SPAN;  // the longest jobs start first
    auto fill = [&](int which, int s) {
        start_square(keys[which], head_of(qkv, T, KEYS), s, T);
        start_square(values[which], head_of(qkv, T, VALUES), s, T);
    };
    fill(0, 0);
    start_square(keys[1], head_of(qkv, T, QUERIES), first, T);  // on their way to registers
    finish_copies();
    LeftStrip queries = load_strip(keys[1]);

    Strip mixed = {};
    Softmax softmax[2];
    for (int s = 0, now = 0; s <= first; s += SPAN, now = 1 - now) {
        finish_copies();
        if (s < first) fill(1 - now, s + SPAN);
        Strip weights = dots(queries, keys[now]);
        flash_softmax(weights, mixed, softmax, first + warp_row(), s);
        add_mix(mixed, weights, values[now]);
    }

    float share[2];
    for (int half = 0; half < 2; half++) {
        float sum = softmax[half].sum;
        sum += __shfl_xor_sync(0xffffffff, sum, 1);
        sum += __shfl_xor_sync(0xffffffff, sum, 2);
        share[half] = 1.0f / sum;
        int t = first + warp_row() + row_of(2 * half);
        if (t < T && threadIdx.x % 4 == 0) lse[statistic(t, T)] = softmax[half].max + logf(sum);
    }
    #pragma unroll
    for (int i = 0; i < 32; i++) mixed[i] *= share[half_of(i)];
    store_strip(head_of(out, T), mixed, first, T);
}
