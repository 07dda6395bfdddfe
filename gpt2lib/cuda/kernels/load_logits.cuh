// Draft
#include "pack.cuh"

// The pack at row[first], with -infinity in place of the padding from V on.
__device__ Pack load_logits(const real* row, int first, int V) {
    Pack pack = load_pack(row + first);
    if (first + PACK > V) {
        for (int k = 0; k < PACK; k++) pack[k] = first + k < V ? pack[k] : -INFINITY;
    }
    return pack;
}
