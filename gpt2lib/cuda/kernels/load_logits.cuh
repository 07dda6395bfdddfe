// Built from the notebook A3/07_two_ends. Change it there, not here.
#include "pack.cuh"

// The pack at row[first], with -infinity in place of the padding from V on.
__device__ Pack load_logits(const real* row, int first, int V) {
    Pack pack = load_pack(row + first);
    if (first + PACK > V) {  // true only for the last few packs of a row
        for (int k = 0; k < PACK; k++) pack[k] = first + k < V ? pack[k] : -INFINITY;
    }
    return pack;
}
