// Built from the notebook A3/06_flash_attention. Change it there, not here.
#include "query_side.cuh"
#include "flash_gradients.cuh"

// attention_backward_keys on the tensor cores. A block keeps 64 keys, and the queries pass by.
extern "C" __global__ void __launch_bounds__(THREADS) flash_backward_keys(
    bf16* dqkv, const bf16* dout, const float* lse, const float* delta, const bf16* qkv, int T) {
    __shared__ QuerySide sides[2];  // one is used while the other is filled
    int first = blockIdx.x * SPAN;
    start_query_side(sides[0], qkv, dout, lse, delta, first, T);
    start_square(sides[1].queries, head_of(qkv, T, KEYS), first, T);  // on their way to registers
    start_square(sides[1].dout, head_of(qkv, T, VALUES), first, T);
    finish_copies();
    LeftStrip keys = load_strip(sides[1].queries), values = load_strip(sides[1].dout);

    Strip dkeys = {}, dvalues = {};
    for (int t = first, now = 0; t < T; t += SPAN, now = 1 - now) {
        finish_copies();
        if (t + SPAN < T) start_query_side(sides[1 - now], qkv, dout, lse, delta, t + SPAN, T);
        QuerySide& side = sides[now];
        Strip weights = dots(keys, side.queries), ddots = dots(values, side.dout);
        flash_gradients(weights, ddots, side.lse, side.delta, true, t, first + warp_row());
        add_mix(dvalues, weights, side.dout);
        add_mix(dkeys, ddots, side.queries);
    }
    store_strip(head_of(dqkv, T, KEYS), dkeys, first, T);
    store_strip(head_of(dqkv, T, VALUES), dvalues, first, T);
}
