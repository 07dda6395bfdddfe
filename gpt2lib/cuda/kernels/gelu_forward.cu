// Draft
#include "pack.cuh"
#include "gelu.cuh"

// out = GELU(x), one pack for each thread.
//   out, x: (n,), where n is a multiple of PACK
extern "C" __global__ void gelu_forward(real* out, const real* x, size_t n) {
    // BEGIN SOLUTION
    // TODO: load this thread's pack, apply gelu to each number, and store it
    // HINT: thread number i starts at element i * PACK
    size_t i = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) * PACK;
    if (i >= n) return;
    Pack pack = load_pack(x + i);
    for (int k = 0; k < PACK; k++) pack[k] = gelu(pack[k]);
    store_pack(out + i, pack);
    // END SOLUTION
}
