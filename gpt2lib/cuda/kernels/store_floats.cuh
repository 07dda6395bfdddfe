// Built from the notebook A3/02_reductions. Change it there, not here.
#include "pack.cuh"

// Write a pack without rounding it, as to[0] to to[PACK - 1].
__device__ void store_floats(float* to, Pack pack) {
    for (int k = 0; k < PACK; k += 4) {
        *reinterpret_cast<float4*>(to + k) = {pack[k], pack[k + 1], pack[k + 2], pack[k + 3]};
    }
}
