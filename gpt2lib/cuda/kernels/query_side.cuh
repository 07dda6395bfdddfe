// Built from the notebook A3/06_flash_attention. Change it there, not here.
#include "flash_tiles.cuh"

// All that the backward pass needs of 64 queries, in shared memory.
struct QuerySide {
    Square queries, dout;
    float lse[SPAN], delta[SPAN];
};

// Queries beyond T get zeros throughout, so they add nothing to any gradient.
__device__ void start_query_side(QuerySide& side, const bf16* qkv, const bf16* dout,
                                 const float* lse, const float* delta, int first, int T) {
    int i = threadIdx.x % SPAN;
    float* to = threadIdx.x < SPAN ? side.lse : side.delta;
    const float* from = threadIdx.x < SPAN ? lse : delta;
    if (first + i < T) {
        __pipeline_memcpy_async(to + i, from + statistic(first + i, T), sizeof(float));
    } else {
        to[i] = 0.0f;
    }
    start_square(side.queries, head_of(qkv, T, QUERIES), first, T);
    start_square(side.dout, head_of(dout, T), first, T);
}
