// Built from the notebook A3/01_first_kernel. Change it there, not here.
#include "real.cuh"
#include "gelu.cuh"

// Shares out the work as a CPU would: each thread gets a run of 32 neighbouring elements.
extern "C" __global__ void gelu_in_runs(real* out, const real* x, size_t n) {
    size_t first = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) * 32;
    for (size_t i = first; i < first + 32 && i < n; i++) {
        out[i] = real(gelu(float(x[i])));
    }
}
