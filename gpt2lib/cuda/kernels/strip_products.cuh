// Built from the notebook A3/06_flash_attention. Change it there, not here.
#include "strip.cuh"

// left @ square.T: the dot products of 16 rows with the square's 64.
__device__ __forceinline__ Strip dots(const LeftStrip& left, const Square& square) {
    auto& transposed = reinterpret_cast<const Tile<SPAN, SPAN, true>&>(square);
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

// out += weights @ square: 16 weighted sums of the square's rows.
__device__ __forceinline__ void add_mix(Strip& out, const Strip& weights, const Square& square) {
    #pragma unroll
    for (int n = 0; n < 16; n++) {
        int k = n / 4, j = n % 4;
        mma(out.squares[j], as_left(weights.squares[k]), load_right(square, 16 * k, 16 * j));
    }
}
