// Built from the notebook A3/08_optimiser. Change it there, not here.
#include "block_sum.cuh"

// Each block writes the sum of the squares of its share of x. The grid is far smaller than n.
//   partials: (gridDim.x,), written    x: (n,), where n is a multiple of 4
extern "C" __global__ void sum_of_squares(float* partials, const float* x, size_t n) {
    size_t stride = (size_t)gridDim.x * blockDim.x * 4;
    float sum = 0.0f;
    for (size_t i = (blockIdx.x * blockDim.x + threadIdx.x) * 4; i < n; i += stride) {
        float4 four = *reinterpret_cast<const float4*>(x + i);
        sum += four.x * four.x + four.y * four.y + four.z * four.z + four.w * four.w;
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) partials[blockIdx.x] = sum;
}
