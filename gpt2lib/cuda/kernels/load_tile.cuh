// Built from the notebook A3/03_matmul. Change it there, not here.
#include "real.cuh"

constexpr int TILE = 32;  // a block has TILE x TILE threads
using SharedTile = float[TILE][TILE + 1];  // the spare column keeps a column out of one bank

// Copy one element for each thread, so that tile[i][j] = matrix[top + i, left + j], or 0 beyond
// the matrix's edge. However it is stored, a warp reads neighbouring addresses.
__device__ void load_tile(SharedTile& tile, const real* matrix, bool transposed, int rows,
                          int columns, int top, int left) {
    int i = transposed ? threadIdx.x : threadIdx.y;
    int j = transposed ? threadIdx.y : threadIdx.x;
    size_t row = top + i, column = left + j;
    size_t at = transposed ? column * rows + row : row * columns + column;
    tile[i][j] = row < rows && column < columns ? float(matrix[at]) : 0.0f;
}
