// Draft
#include "product.cuh"
#include "mma.cuh"

struct alignas(2 * sizeof(result)) Pair { result first, second; };

// Write the square whose corner is out[top, left]. A lane holds pairs of neighbours.
__device__ void store_sums(result* out, Sums sums, const real* bias, bool accumulate, int M, int N,
                           int top, int left) {
    #pragma unroll
    for (int i = 0; i < 8; i += 2) {
        int row = top + row_of(i), column = left + column_of(i);
        if (row >= M || column >= N) continue;
        Pair* to = reinterpret_cast<Pair*>(out + (size_t)row * N + column);
        float first = sums.values[i], second = sums.values[i + 1];
        if (bias) first += float(bias[column]), second += float(bias[column + 1]);
        if (accumulate) first += float(to->first), second += float(to->second);
        *to = {result(first), result(second)};
    }
}
