// The copy engine through libcu++, with no PTX in sight.
#include <cuda.h>
#include <cuda/barrier>
#pragma nv_diag_suppress static_var_with_dynamic_init
namespace engine = cuda::device::experimental;

extern "C" __global__ void library_tma(const __grid_constant__ CUtensorMap map) {
  __shared__ alignas(128) int box[8][16];
  __shared__ cuda::barrier<cuda::thread_scope_block> full;
  int t = threadIdx.x;
  if (t == 0) init(&full, blockDim.x), engine::fence_proxy_async_shared_cta();
  __syncthreads();
  if (t == 0) engine::cp_async_bulk_tensor_2d_global_to_shared(box, &map, 16, 4, full);
  full.wait(t == 0 ? cuda::device::barrier_arrive_tx(full, 1, sizeof(box)) : full.arrive());
  box[t / 16][t % 16] += t;
  engine::fence_proxy_async_shared_cta();
  __syncthreads();
  if (t > 0) return;
  engine::cp_async_bulk_tensor_2d_shared_to_global(&map, 16, 4, box);
  engine::cp_async_bulk_commit_group();
  engine::cp_async_bulk_wait_group_read<0>();
}
