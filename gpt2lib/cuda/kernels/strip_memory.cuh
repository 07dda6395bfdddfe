// Built from the notebook A3/06_flash_attention. Change it there, not here.
#include "strip.cuh"

__device__ int warp_row() { return threadIdx.x / 32 * 16; }  // this warp's first row of a square

// Start copying 64 positions of a head, from `first` on. Those beyond T become zeros.
__device__ void start_square(Square& square, Rows<const bf16> rows, int first, int T) {
    start_copy(square, rows.first, rows.stride, T, HS, first, 0);
    __pipeline_commit();
}

// Wait until every copy that the block has started has landed.
__device__ void finish_copies() {
    __pipeline_wait_prior(0);
    __syncthreads();
}

// This warp's rows of a square, from shared memory into registers.
__device__ __forceinline__ LeftStrip load_strip(const Square& square) {
    LeftStrip strip;
    for (int k = 0; k < 4; k++) strip.squares[k] = load_left(square, warp_row(), 16 * k);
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
