// Built from the notebook A3/05_attention. Change it there, not here.
#include "real.cuh"

#ifndef HS
#define HS 64  // the channels of one head. The launcher compiles for the model's own
#endif

// Attention's grids have a head for each y and a sequence for each z, so gridDim.y is NH.
// These are that head's T rows of HS numbers: rows[t][c].
template <typename Number>
struct Rows {
    Number* first;
    size_t stride;
    __device__ Number* operator[](int t) const { return first + t * stride; }
};

// From a (B, T, C) array.
template <typename Number>
__device__ Rows<Number> head_of(Number* array, int T) {
    size_t C = gridDim.y * HS;
    return {array + blockIdx.z * C * T + blockIdx.y * HS, C};
}

// From a (B, T, 3C) array.
enum Part { QUERIES, KEYS, VALUES };
template <typename Number>
__device__ Rows<Number> head_of(Number* qkv, int T, Part part) {
    size_t C = gridDim.y * HS;
    return {qkv + blockIdx.z * 3 * C * T + part * C + blockIdx.y * HS, 3 * C};
}

// Where this head's number for position t is, in a (B, NH, T) array.
__device__ size_t statistic(int t, int T) {
    return ((size_t)blockIdx.z * gridDim.y + blockIdx.y) * T + t;
}
