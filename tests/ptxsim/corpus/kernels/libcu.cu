#include <cooperative_groups.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#pragma nv_diag_suppress static_var_with_dynamic_init

extern "C" __global__ void barrier_object(const int* x, int* out) {
  __shared__ cuda::barrier<cuda::thread_scope_block> gate;
  __shared__ int staged[64];
  auto block = cooperative_groups::this_thread_block();
  if (threadIdx.x == 0) init(&gate, blockDim.x);
  block.sync();
  for (int round = 0; round < 3; round++) {
    cuda::memcpy_async(block, staged, x + 64 * round, sizeof(staged), gate);
    gate.arrive_and_wait();
    out[threadIdx.x] += staged[63 - threadIdx.x];
    gate.wait(gate.arrive());
  }
}

extern "C" __global__ void pipeline_object(const int* x, int* out) {
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  __shared__ int staged[2][64];
  auto block = cooperative_groups::this_thread_block();
  auto pipeline = cuda::make_pipeline(block, &state);
  for (int round = 0, fetched = 0; round < 4; round++) {
    for (; fetched < min(round + 2, 4); fetched++) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, staged[fetched % 2], x + 64 * fetched, 256, pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    out[threadIdx.x] += staged[round % 2][63 - threadIdx.x];
    pipeline.consumer_release();
  }
}
