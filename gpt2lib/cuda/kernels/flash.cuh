// Built from the notebook A3/06_flash_attention. Change it there, not here.
#include "head.cuh"
#include "load_operand.cuh"

// Flash attention works on tiles of 64 positions by 64 channels, or by 64 positions.
constexpr int SPAN = 64;
constexpr float SCALE = 0.125f;  // 1 / sqrt(HS)
static_assert(HS == SPAN, "these kernels are for heads of 64 channels");
using Square = Tile<SPAN, SPAN>;

// A warp's 16 rows of a tile, as floats. A lane holds strip[0] to strip[31], and strip[i] lies
// at row_of(i), column_of(i). They come from only two rows: half_of(i) says which.
struct Strip {
    Sums squares[4];
    __device__ float& operator[](int i) { return squares[i / 8].values[i % 8]; }
};
__device__ int half_of(int i) { return i / 2 % 2; }

// The same 16 rows in bf16, ready to be the left side of a product.
struct LeftStrip { Operand squares[4]; };
