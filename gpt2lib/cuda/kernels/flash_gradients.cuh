// Built from the notebook A3/06_flash_attention. Change it there, not here.
#include "flash.cuh"

// From a row block of dot products to the weights, and to the gradients of those dot products.
//   scores:     q . k; they become the attention weights, which are 0 for hidden keys
//   dweights:   dout . v; they become the gradients of q . k
//   lse, delta: lse[0] and delta[0] are those of first_query, and so on
//   transposed: false if the rows are queries and the columns keys; true for the other way round
//   first_query, first_key: the positions at which the row block starts
__device__ __forceinline__ void flash_gradients(
    Strip& scores, Strip& dweights, const float* lse, const float* delta, bool transposed,
    int first_query, int first_key) {
    #pragma unroll
    for (int i = 0; i < 32; i++) {
        int query = transposed ? column_of(i) : row_of(i);
        int key = transposed ? row_of(i) : column_of(i);
        float weight = __expf(scores[i] * SCALE - lse[query]);
        scores[i] = first_key + key <= first_query + query ? weight : 0.0f;
        dweights[i] = scores[i] * (dweights[i] - delta[query]) * SCALE;
    }
}
