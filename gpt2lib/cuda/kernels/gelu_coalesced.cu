// Built from the notebook A3/01_first_kernel. Change it there, not here.
#include "real.cuh"
#include "gelu.cuh"

// Neighbouring threads take neighbouring elements.
extern "C" __global__ void gelu_coalesced(real* out, const real* x, size_t n) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    out[i] = real(gelu(float(x[i])));
}
