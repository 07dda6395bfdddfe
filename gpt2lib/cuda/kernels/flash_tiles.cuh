// Built from the notebook A3/06_flash_attention. Change it there, not here.
#include "flash.cuh"

__device__ int warp_row() { return threadIdx.x / 32 * 16; }  // this warp's first row of a tile

// Start copying 64 positions of a head, from `first` on. Those beyond T become zeros.
__device__ void start_square(Square& tile, Rows<const bf16> rows, int first, int T) {
    start_copy(tile, rows.first, rows.stride, T, HS, first, 0);
    __pipeline_commit();
}

// Wait until every copy that the block has started has landed.
__device__ void finish_copies() {
    __pipeline_wait_prior(0);
    __syncthreads();
}

// This warp's rows of a tile, from shared memory into registers.
__device__ __forceinline__ LeftStrip load_strip(const Square& tile) {
    LeftStrip strip;
    for (int k = 0; k < 4; k++) strip.squares[k] = load_left(tile, warp_row(), 16 * k);
    return strip;
}

// Write this warp's rows of the 64 positions from `first` on, two neighbours at a time.
__device__ __forceinline__ void store_strip(Rows<bf16> rows, Strip& strip, int first, int T) {
    #pragma unroll
    for (int i = 0; i < 32; i += 2) {
        int t = first + warp_row() + row_of(i);
        auto* to = reinterpret_cast<__nv_bfloat162*>(rows[t] + column_of(i));
        if (t < T) *to = __floats2bfloat162_rn(strip[i], strip[i + 1]);
    }
}

// left @ tile.T: the dot products of 16 rows with the tile's 64.
__device__ __forceinline__ Strip dots(const LeftStrip& left, const Square& tile) {
    auto& transposed = reinterpret_cast<const Tile<SPAN, SPAN, true>&>(tile);
    Strip out = {};
    #pragma unroll
    for (int n = 0; n < 16; n++) {
        int k = n / 4, j = n % 4;
        mma(out.squares[j], left.squares[k], load_right(transposed, 16 * k, 16 * j));
    }
    return out;
}

// Sums and left operands are spread over the lanes alike, so no number changes lane.
__device__ __forceinline__ Operand as_left(Sums sums) {
    Operand left;
    for (int i = 0; i < 4; i++) {
        __nv_bfloat162 pair = __floats2bfloat162_rn(sums.values[2 * i], sums.values[2 * i + 1]);
        memcpy(&left.pairs[i], &pair, sizeof(pair));
    }
    return left;
}

// out += weights @ tile: 16 weighted sums of the tile's rows.
__device__ __forceinline__ void add_mix(Strip& out, const Strip& weights, const Square& tile) {
    #pragma unroll
    for (int n = 0; n < 16; n++) {
        int k = n / 4, j = n % 4;
        mma(out.squares[j], as_left(weights.squares[k]), load_right(tile, 16 * k, 16 * j));
    }
}
