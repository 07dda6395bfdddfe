// Built from the notebook A3/06_flash_attention. Change it there, not here.
#include "query_side.cuh"
#include "flash_gradients.cuh"

// attention_backward_queries on the tensor cores. A block keeps 64 queries, and the keys pass by.
extern "C" __global__ void __launch_bounds__(THREADS) flash_backward_queries(
    bf16* dqkv, const bf16* dout, const float* lse, const float* delta, const bf16* qkv, int T) {
    __shared__ QuerySide side;
    __shared__ Square spare[2];
    int first = (gridDim.x - 1 - blockIdx.x) * SPAN;
    // Once they are in registers, the queries' two tiles are free to take keys and values.
    auto keys = [&](int which) -> Square& { return which ? side.queries : spare[0]; };
    auto values = [&](int which) -> Square& { return which ? side.dout : spare[1]; };
    auto fill = [&](int which, int s) {
        start_square(keys(which), head_of(qkv, T, KEYS), s, T);
        start_square(values(which), head_of(qkv, T, VALUES), s, T);
    };
    fill(0, 0);
    start_query_side(side, qkv, dout, lse, delta, first, T);
    finish_copies();
    LeftStrip queries = load_strip(side.queries), dmixed = load_strip(side.dout);

    Strip dqueries = {};
    for (int s = 0, now = 0; s <= first; s += SPAN, now = 1 - now) {
        finish_copies();
        if (s < first) fill(1 - now, s + SPAN);
        Strip weights = dots(queries, keys(now)), ddots = dots(dmixed, values(now));
        flash_gradients(weights, ddots, side.lse + warp_row(), side.delta + warp_row(), false,
                        first + warp_row(), s);
        add_mix(dqueries, ddots, keys(now));
    }
    store_strip(head_of(dqkv, T, QUERIES), dqueries, first, T);
}
