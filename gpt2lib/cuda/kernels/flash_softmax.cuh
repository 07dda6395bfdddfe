// Built from the notebook A3/06_flash_attention. Change it there, not here.
#include "flash.cuh"
#include "online_softmax.cuh"

// One step of the online softmax, for 16 queries and 64 keys. The whole warp calls it.
//   scores:  the dot products q . k; they become weights, not yet divided by their sum.
//            A score is a dot product times SCALE, and a query sees keys up to its own position
//   mixed:   the weighted sums of earlier values; they shrink when a maximum rises
//   softmax: for this lane's two rows. The four lanes that share a row must agree on its max;
//            each sums only the weights that it holds
//   first_query, first_key: the positions of the row block's row 0 and column 0
__device__ __forceinline__ void flash_softmax(
    Strip& scores, Strip& mixed, Softmax (&softmax)[2], int first_query, int first_key) {
    float largest[2] = {-INFINITY, -INFINITY}, shrink[2];
    #pragma unroll
    for (int i = 0; i < 32; i++) {
        bool seen = first_key + column_of(i) <= first_query + row_of(i);
        scores[i] = seen ? scores[i] * SCALE : -INFINITY;
        largest[half_of(i)] = fmaxf(largest[half_of(i)], scores[i]);
    }
    for (int half = 0; half < 2; half++) {
        largest[half] = fmaxf(largest[half], __shfl_xor_sync(0xffffffff, largest[half], 1));
        largest[half] = fmaxf(largest[half], __shfl_xor_sync(0xffffffff, largest[half], 2));
        shrink[half] = raise_max(softmax[half], largest[half]);
    }
    #pragma unroll
    for (int i = 0; i < 32; i++) {
        mixed[i] *= shrink[half_of(i)];
        scores[i] = add_score(softmax[half_of(i)], scores[i]);
    }
}
