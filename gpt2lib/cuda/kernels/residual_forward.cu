// Draft
#include "real.cuh"

// out = a + b, one element for each thread. The grid may have more threads than n.
//   out, a, b: (n,)
extern "C" __global__ void residual_forward(real* out, const real* a, const real* b, size_t n) {
    // BEGIN SOLUTION
    // TODO: find this thread's element, and if there is one, add
    // HINT: blockIdx.x whole blocks come before this thread's block
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    out[i] = real(float(a[i]) + float(b[i]));
    // END SOLUTION
}
