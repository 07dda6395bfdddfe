#include <cuda_bf16.h>
#include <mma.h>
using namespace nvcuda::wmma;

// c += a @ b, and then each thread's own sums, in the order in which it holds them.
template <int M, int N, int K, class In, class Held, class A, class B, class Sum>
__device__ void product(const In* x, Sum* c, layout_t layout) {
  __shared__ __align__(32) In staged[1024];
  for (int i = threadIdx.x; i < 1024; i += 32) staged[i] = x[1024 + i];
  __syncwarp();
  fragment<matrix_a, M, N, K, Held, A> a;
  fragment<matrix_b, M, N, K, Held, B> b;
  fragment<accumulator, M, N, K, Sum> sum;
  load_matrix_sync(a, x, 32);
  load_matrix_sync(b, staged, 32);
  load_matrix_sync(sum, c, 32, layout);
  mma_sync(sum, a, b, sum);
  store_matrix_sync(c, sum, 32, layout);
  for (int i = 0; M == 16 && i < sum.num_elements; i++) c[1024 + 32 * i + threadIdx.x] = sum.x[i];
}

extern "C" __global__ void wmma_fp16(const half* x, float* c) {
  product<16, 16, 16, half, half, row_major, col_major>(x, c, mem_row_major);
}

extern "C" __global__ void wmma_fp16_sums(const half* x, half* c) {
  product<32, 8, 16, half, half, col_major, row_major>(x, c, mem_col_major);
}

extern "C" __global__ void wmma_bf16(const __nv_bfloat16* x, float* c) {
  product<8, 32, 16, __nv_bfloat16, __nv_bfloat16, row_major, row_major>(x, c, mem_row_major);
}

extern "C" __global__ void wmma_tf32(const float* x, float* c) {
  product<16, 16, 8, float, precision::tf32, col_major, col_major>(x, c, mem_col_major);
}
