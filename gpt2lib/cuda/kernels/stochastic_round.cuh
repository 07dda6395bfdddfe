// Built from the notebook A3/08_optimiser. Change it there, not here.
#include <cuda_bf16.h>

// One of the two bf16 numbers on either side of x, chosen so that the mean result is x.
// `noise` is 32 random bits. A bf16 number, an infinity and a NaN each stay what they are.
__device__ __nv_bfloat16 stochastic_round(float x, unsigned noise) {
    if (!isfinite(x)) return __float2bfloat16(x);
    unsigned bits = __float_as_uint(x) + (noise & 0xffff);  // a carry is the step away from zero
    return __ushort_as_bfloat16(bits >> 16);
}
