// Draft
#include "mma.cuh"
#include <cuda_pipeline.h>

constexpr int THREADS = 128;  // every tensor-core kernel has four warps to a block

// A piece of a matrix in shared memory, stored the same way round as the matrix. With 16 spare
// bytes after each line, any 8 lines in a row start in different banks.
template <int ROWS, int COLUMNS, bool TRANSPOSED = false>
struct alignas(16) Tile {
    static constexpr int LINES = TRANSPOSED ? COLUMNS : ROWS, WIDTH = TRANSPOSED ? ROWS : COLUMNS;
    bf16 at[LINES][WIDTH + 8];
};

// Start copying the piece whose corner is matrix[top, left], with zeros beyond the matrix's edge.
// `stride` is the distance between the lines of the matrix as it is stored.
template <int R, int C, bool T>
__device__ void start_copy(Tile<R, C, T>& tile, const bf16* matrix, size_t stride, int rows,
                           int columns, int top, int left) {
    constexpr int PER_LINE = Tile<R, C, T>::WIDTH / 8, AT_ONCE = THREADS / PER_LINE;
    int line = threadIdx.x / PER_LINE, place = threadIdx.x % PER_LINE * 8;
    const bf16* corner = matrix + (T ? left * stride + top : top * stride + left);
    int lines = T ? columns - left : rows - top, width = T ? rows - top : columns - left;
    #pragma unroll
    for (int pass = 0; pass < Tile<R, C, T>::LINES / AT_ONCE; pass++, line += AT_ONCE) {
        unsigned to = __cvta_generic_to_shared(&tile.at[line][place]);
        int bytes = line < lines && place < width ? 16 : 0;  // the rest of the 16 become zeros
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :: "r"(to), "l"(corner + line * stride + place), "r"(bytes) : "memory");
    }
}
