// Built from the notebook A3/01_first_kernel. Change it there, not here.
#include "pack.cuh"

// out = a + b, one pack for each thread. n is a multiple of PACK.
extern "C" __global__ void residual_packed(real* out, const real* a, const real* b, size_t n) {
    size_t i = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) * PACK;
    if (i >= n) return;
    Pack sum = load_pack(a + i), other = load_pack(b + i);
    for (int k = 0; k < PACK; k++) sum[k] += other[k];
    store_pack(out + i, sum);
}
