// Built from the notebook A3/04_tensor_cores. Change it there, not here.
#include <cuda_bf16.h>
using bf16 = __nv_bfloat16;

// A 16 x 16 matrix is spread over the 32 lanes of a warp, 8 numbers in each.
struct Operand { unsigned pairs[4]; };  // bf16, two to a register
struct Sums { float values[8]; };

// Where this lane's values[i] lies in the matrix.
__device__ int row_of(int i) { return threadIdx.x % 32 / 4 + 8 * (i / 2 % 2); }
__device__ int column_of(int i) { return threadIdx.x % 4 * 2 + i % 2 + 8 * (i / 4); }

// c += a @ b on the tensor cores. The whole warp calls it. An instruction makes 8 of the columns.
__device__ void mma(Sums& c, Operand a, Operand b) {
    #pragma unroll
    for (int half = 0; half < 2; half++) {
        float* d = c.values + 4 * half;
        asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
            : "r"(a.pairs[0]), "r"(a.pairs[1]), "r"(a.pairs[2]), "r"(a.pairs[3]),
              "r"(b.pairs[2 * half]), "r"(b.pairs[2 * half + 1]));
    }
}
