// Built from the notebook A3/01_first_kernel. Change it there, not here.
#include "pack.cuh"
#include "gelu.cuh"

// The gradient of GELU's input, one pack for each thread.
//   dx:      (n,), written. It may be the same array as dout
//   dout, x: (n,), where n is a multiple of PACK
extern "C" __global__ void gelu_backward(real* dx, const real* dout, const real* x, size_t n) {
    size_t i = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) * PACK;
    if (i >= n) return;
    Pack gradient = load_pack(dout + i), input = load_pack(x + i);
    for (int k = 0; k < PACK; k++) gradient[k] *= gelu_slope(input[k]);
    store_pack(dx + i, gradient);
}
