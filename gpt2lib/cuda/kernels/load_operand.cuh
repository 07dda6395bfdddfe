// Built from the notebook A3/04_tensor_cores. Change it there, not here.
#include "tile.cuh"

// ldmatrix reads four 8 x 8 quarters. Lanes 0 to 7 point at the first one's chunks, and so on.
// `down` orders the quarters down the stored lines first; `flip` transposes each as it arrives.
template <typename AnyTile>
__device__ Operand load_squares(const AnyTile& tile, int line, int place, bool down, bool flip) {
    int lane = threadIdx.x % 32, first = lane / 8 % 2 * 8, second = lane / 16 * 8;
    unsigned from = tile.address(line + lane % 8 + (down ? first : second),
                                 place + (down ? second : first));
    unsigned a, b, c, d;
    if (flip) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(from) : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(from) : "memory");
    }
    return {{a, b, c, d}};
}

// The 16 x 16 fragment whose corner is tile[row, column], as the left or the right operand of mma.
template <int R, int C, bool T>
__device__ Operand load_left(const Tile<R, C, T>& tile, int row, int column) {
    return load_squares(tile, T ? column : row, T ? row : column, !T, T);
}

template <int R, int C, bool T>
__device__ Operand load_right(const Tile<R, C, T>& tile, int row, int column) {
    return load_squares(tile, T ? column : row, T ? row : column, !T, !T);
}
