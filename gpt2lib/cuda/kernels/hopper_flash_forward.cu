// Built from the notebook A7/01_hopper. Change it there, not here.
#include "hopper_flash.cuh"
#include "flash_softmax.cuh"

// A block keeps one tile of 64 queries, and the tiles of keys pass by. T is a multiple of 64.
extern "C" __global__ void __launch_bounds__(THREADS, 4) hopper_flash_forward(
    bf16* out, float* lse, const __grid_constant__ CUtensorMap qkv) {
    Tiles& tiles = set_up_tiles(1, 2);
    Box& queries = tiles.kept.first;
    int mine = gridDim.x - 1 - blockIdx.x;
    if (threadIdx.x == 0) load_head(queries, qkv, blockIdx.y, mine, &tiles.kept_full);
    load_keys(tiles, qkv, 0);
    wait_for(&tiles.kept_full, 0);

    Strip mixed = {};
    Softmax softmax[2];
    for (int n = 0; n <= mine; n++) {
        const auto& [keys, values] = landed(tiles, n);
        Strip weights = {};
        start_dots(weights, queries, keys);
        if (n < mine) load_keys(tiles, qkv, n + 1);
        finish(weights);
        // Only the last tile hides any key. For the others, the compiler drops the mask.
        if (n < mine) flash_softmax(weights, mixed, softmax, SPAN, 0);
        else flash_softmax(weights, mixed, softmax, warp_row(), 0);
        start_mix(mixed, weights, values);
        finish(mixed);
    }
    end_softmax(mixed, softmax, lse, mine);
    store_head(out, gridDim.y, blockIdx.y, mine, mixed, queries);
}
