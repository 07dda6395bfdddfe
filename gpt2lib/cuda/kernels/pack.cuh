// Built from the notebook A3/01_first_kernel. Change it there, not here.
#include "real.cuh"

constexpr int PACK = 16 / sizeof(real);  // the numbers in 128 bits: 4 floats, or 8 bf16s

// PACK numbers as floats, in one thread's registers. `Pack p = {};` starts as zeros.
struct Pack {
    float values[PACK];
    __device__ float& operator[](int k) { return values[k]; }
};

// from[0] to from[PACK - 1], read by one 128-bit load. The address is a multiple of 16.
__device__ Pack load_pack(const real* from) {
    int4 bits = *reinterpret_cast<const int4*>(from);
    real stored[PACK];
    memcpy(stored, &bits, sizeof(bits));
    Pack pack;
    for (int k = 0; k < PACK; k++) pack[k] = float(stored[k]);
    return pack;
}

// Round each number to a real, and write to[0] to to[PACK - 1] by one 128-bit store.
__device__ void store_pack(real* to, Pack pack) {
    real stored[PACK];
    for (int k = 0; k < PACK; k++) stored[k] = real(pack[k]);
    int4 bits;
    memcpy(&bits, stored, sizeof(bits));
    *reinterpret_cast<int4*>(to) = bits;
}
