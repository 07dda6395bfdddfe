// Built from the notebook A3/08_optimiser. Change it there, not here.
#include "real.cuh"
#include "stochastic_round.cuh"

// Random bits with no state: a hash of the parameter's place in the model, and of the seed.
__device__ unsigned random_bits(size_t index, unsigned seed) {
    unsigned long long x = index + (seed + 1ull) * 0x9e3779b97f4a7c15ull;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ull;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebull;
    return x >> 32;
}

// The weight that the passes use, from its master.
__device__ real round_weight(float master, size_t index, unsigned seed) {
#if BF16
    return stochastic_round(master, random_bits(index, seed));
#else
    return master;
#endif
}
