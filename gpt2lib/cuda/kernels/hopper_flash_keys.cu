// flash_backward_keys on TMA and wgmma. The grid has a y for each head of keys, and the queries of
// all the heads that share it pass by.
#include "hopper_flash.cuh"
#include "flash_gradients.cuh"

// Start loading the 64 floats that a (B * NH, T) array has for a tile. One thread calls it.
__device__ void load_line(float* to, const CUtensorMap& array, int head, int n, uint64_t* full) {
    arrive_expecting(full, SPAN * sizeof(float));
    int row = blockIdx.z * gridDim.y * GROUP + head;
    load_box(reinterpret_cast<Box*>(to), array, row, n * SPAN, full);
}

extern "C" __global__ void __launch_bounds__(THREADS, 3) hopper_flash_keys(
    bf16* dqkv, const __grid_constant__ CUtensorMap qkv, const __grid_constant__ CUtensorMap dout,
    const __grid_constant__ CUtensorMap lse, const __grid_constant__ CUtensorMap delta) {
    Tiles& tiles = set_up_tiles(2, 4);
    int mine = blockIdx.x, passing = (gridDim.x - mine) * GROUP;
    int of_keys = gridDim.y * GROUP + blockIdx.y, of_values = of_keys + gridDim.y;
    auto load_queries = [&](unsigned n) {
        int head = blockIdx.y * GROUP + n % GROUP, tile = mine + n / GROUP, stage = n % 2;
        load_head(tiles.passing[stage].first, qkv, head, tile, &tiles.full[stage]);
        load_head(tiles.passing[stage].second, dout, head, tile, &tiles.full[stage]);
        load_line(tiles.lse[stage], lse, head, tile, &tiles.full[stage]);
        load_line(tiles.delta[stage], delta, head, tile, &tiles.full[stage]);
    };
    if (threadIdx.x == 0) {
        load_head(tiles.kept.first, qkv, of_keys, mine, &tiles.kept_full);
        load_head(tiles.kept.second, qkv, of_values, mine, &tiles.kept_full);
        load_queries(0);
    }
    wait_for(&tiles.kept_full, 0);

    Strip dkeys = {}, dvalues = {};
    for (int n = 0; n < passing; n++) {
        const auto& [queries, dmixed] = landed(tiles, n);
        Strip weights = {}, ddots = {};
        start_dots(weights, tiles.kept.first, queries);
        start_dots(ddots, tiles.kept.second, dmixed);
        if (threadIdx.x == 0 && n + 1 < passing) load_queries(n + 1);
        finish(weights, ddots);
        const float *their_lse = tiles.lse[n & 1], *their_delta = tiles.delta[n & 1];
        if (n >= GROUP) flash_gradients(weights, ddots, their_lse, their_delta, true, SPAN, 0);
        else flash_gradients(weights, ddots, their_lse, their_delta, true, 0, warp_row());
        start_mix(dvalues, weights, dmixed);
        start_mix(dkeys, ddots, queries);
        finish(dkeys, dvalues);
        __syncthreads();  // every warp has read this stage's lse and delta
    }
    store_head(dqkv, gridDim.y * (GROUP + 2), of_keys, mine, dkeys, tiles.kept.first);
    store_head(dqkv, gridDim.y * (GROUP + 2), of_values, mine, dvalues, tiles.kept.second);
}
