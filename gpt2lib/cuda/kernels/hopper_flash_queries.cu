// flash_backward_queries on TMA and wgmma. It also writes each query's delta, for the keys' kernel.
#include "hopper_flash.cuh"
#include "flash_gradients.cuh"
#include "pack.cuh"

// This thread's share of dout . out at position t. Two neighbouring threads make a whole one.
__device__ float half_of_delta(const bf16* dout, const bf16* out, int t, int T) {
    float sum = 0.0f;
    #pragma unroll
    for (int n = 0; n < 4; n++) {
        int c = (2 * n + threadIdx.x % 2) * PACK;
        Pack dy = load_pack(head_of(dout, T)[t] + c), y = load_pack(head_of(out, T)[t] + c);
        for (int k = 0; k < PACK; k++) sum += dy[k] * y[k];
    }
    return sum;
}

extern "C" __global__ void __launch_bounds__(THREADS, 4) hopper_flash_queries(
    bf16* dqkv, float* delta, const bf16* dout, const bf16* out, const float* lse,
    const __grid_constant__ CUtensorMap qkv, const __grid_constant__ CUtensorMap dout_boxes) {
    Tiles& tiles = set_up_tiles(2, 2);
    int mine = gridDim.x - 1 - blockIdx.x, T = gridDim.x * SPAN;
    if (threadIdx.x == 0) {
        load_head(tiles.kept.first, qkv, blockIdx.y, mine, &tiles.kept_full);
        load_head(tiles.kept.second, dout_boxes, blockIdx.y, mine, &tiles.kept_full);
    }
    load_keys(tiles, qkv, 0);
    int row = threadIdx.x / 2, t = mine * SPAN + row;
    float its_lse = lse[statistic(t, T)], sum = half_of_delta(dout, out, t, T);
    sum += __shfl_xor_sync(0xffffffff, sum, 1);
    if (threadIdx.x % 2 == 0) {
        tiles.lse[0][row] = its_lse;
        tiles.delta[0][row] = delta[statistic(t, T)] = sum;
    }
    __syncwarp();  // a warp reads only its own rows
    const float *my_lse = tiles.lse[0] + warp_row(), *my_delta = tiles.delta[0] + warp_row();
    wait_for(&tiles.kept_full, 0);

    Strip dqueries = {};
    for (int n = 0; n <= mine; n++) {
        const auto& [keys, values] = landed(tiles, n);
        Strip weights = {}, ddots = {};
        start_dots(weights, tiles.kept.first, keys);
        start_dots(ddots, tiles.kept.second, values);
        if (n < mine) load_keys(tiles, qkv, n + 1);
        finish(weights, ddots);
        if (n < mine) flash_gradients(weights, ddots, my_lse, my_delta, false, SPAN, 0);
        else flash_gradients(weights, ddots, my_lse, my_delta, false, warp_row(), 0);
        start_mix(dqueries, ddots, keys);
        finish(dqueries);
    }
    int heads = gridDim.y + 2 * gridDim.y / GROUP;
    store_head(dqkv, heads, blockIdx.y, mine, dqueries, tiles.kept.first);
}
