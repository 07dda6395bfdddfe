// Draft
#include "block_sum.cuh"

// Each block writes the sum of the squares of its share of x. The grid is far smaller than n.
//   partials: (gridDim.x,), written    x: (n,)
extern "C" __global__ void sum_of_squares(float* partials, const float* x, size_t n) {
    // BEGIN SOLUTION
    // TODO: stride through x by the size of the grid, then sum over the block
    // HINT: a thread with no element must still take part in block_sum
    size_t stride = (size_t)gridDim.x * blockDim.x;
    float sum = 0.0f;
    #pragma unroll 8
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) sum += x[i] * x[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) partials[blockIdx.x] = sum;
    // END SOLUTION
}
