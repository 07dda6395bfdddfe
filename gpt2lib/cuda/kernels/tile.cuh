// Built from the notebook A3/04_tensor_cores. Change it there, not here.
#include "mma.cuh"
#include <cuda_pipeline.h>

constexpr int THREADS = 128;  // every tensor-core kernel has four warps to a block

// A piece of a matrix in shared memory, stored the same way round as the matrix. The 16-byte
// chunks of each line are shuffled, or swizzled, so that a column of 8 chunks covers all the banks.
template <int ROWS, int COLUMNS, bool TRANSPOSED = false>
struct alignas(128) Tile {
    static constexpr int LINES = TRANSPOSED ? COLUMNS : ROWS, WIDTH = TRANSPOSED ? ROWS : COLUMNS;
    static_assert(WIDTH % 64 == 0, "the swizzle permutes 8 chunks of 8 numbers");
    bf16 stored[LINES][WIDTH];
    // The shared-memory address of a chunk. `place` is a multiple of 8.
    __device__ unsigned address(unsigned line, unsigned place) const {
        return __cvta_generic_to_shared(&stored[line][place ^ (line % 8 * 8)]);
    }
};

// Start copying the piece whose corner is matrix[top, left], with zeros beyond the matrix's edge.
// `stride` is the distance between the lines of the matrix as it is stored.
template <int R, int C, bool T>
__device__ void start_copy(Tile<R, C, T>& tile, const bf16* matrix, int stride, int rows,
                           int columns, int top, int left) {
    constexpr int PER_LINE = Tile<R, C, T>::WIDTH / 8, AT_ONCE = THREADS / PER_LINE;
    int line = threadIdx.x / PER_LINE, place = threadIdx.x % PER_LINE * 8;  // in the tile
    int down = (T ? left : top) + line, along = (T ? top : left) + place;   // in the matrix
    int lines_left = along < (T ? rows : columns) ? (T ? columns : rows) - down : 0;
    const bf16* from = matrix + (size_t)down * stride + along;
    #pragma unroll
    for (int below = 0; below < Tile<R, C, T>::LINES; below += AT_ONCE) {
        int bytes = below < lines_left ? 16 : 0;  // the rest of the 16 become zeros
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :: "r"(tile.address(line + below, place)),
                        "l"(from + (size_t)below * stride), "r"(bytes) : "memory");
    }
}
