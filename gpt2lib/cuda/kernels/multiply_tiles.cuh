// Built from the notebook A3/04_tensor_cores. Change it there, not here.
#include "product.cuh"
#include "load_operand.cuh"

// A block makes 128 x 128 outputs, and takes in K by slices of DEPTH.
constexpr int BLOCK = 128, DEPTH = 64;
using TileA = Tile<BLOCK, DEPTH, A_TRANSPOSED>;
using TileB = Tile<DEPTH, BLOCK, B_TRANSPOSED>;

// Add one slice's products to this warp's 64 x 64 outputs, whose corner in the block is
// [top, left]. sums[i][j] is the fragment with its corner at [top + 16 * i, left + 16 * j].
__device__ __forceinline__ void multiply_tiles(
    Sums (&sums)[4][4], const TileA& a, const TileB& b, int top, int left) {
    #pragma unroll
    for (int k = 0; k < DEPTH; k += 16) {
        Operand from_a[4], from_b[4];
        for (int i = 0; i < 4; i++) from_a[i] = load_left(a, top + 16 * i, k);
        for (int j = 0; j < 4; j++) from_b[j] = load_right(b, k, left + 16 * j);
        for (int i = 0; i < 4; i++) {
            for (int j = 0; j < 4; j++) mma(sums[i][j], from_a[i], from_b[j]);
        }
    }
}
