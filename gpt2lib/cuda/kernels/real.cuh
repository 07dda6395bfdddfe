// Built from the notebook A3/01_first_kernel. Change it there, not here.
#include <cuda_bf16.h>

// What activations and weights are stored as. All arithmetic is in float.
#if BF16
using real = __nv_bfloat16;
#else
using real = float;
#endif
