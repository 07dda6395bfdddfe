// Built from the notebook A3/01_first_kernel. Change it there, not here.
#include "pack.cuh"
#include "gelu.cuh"

// out = GELU(x), one pack for each thread. The grid may have more threads than there are packs.
//   out, x: (n,), where n is a multiple of PACK
extern "C" __global__ void gelu_forward(real* out, const real* x, size_t n) {
    size_t i = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) * PACK;
    if (i >= n) return;
    Pack pack = load_pack(x + i);
    for (int k = 0; k < PACK; k++) pack[k] = gelu(pack[k]);
    store_pack(out + i, pack);
}
