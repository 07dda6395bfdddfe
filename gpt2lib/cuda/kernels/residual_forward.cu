// Built from the notebook A3/01_first_kernel. Change it there, not here.
#include "real.cuh"

// out = a + b, one element for each thread. The grid may have more threads than n.
//   out, a, b: (n,)
extern "C" __global__ void residual_forward(real* out, const real* a, const real* b, size_t n) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    out[i] = real(float(a[i]) + float(b[i]));
}
