// Each of Hopper's instructions alone. Shared memory is filled, or written out, byte for byte.

// A block for each pair of descriptors, whose addresses count from the start of `tiles`.
#define PRODUCT_KERNEL(name, REGISTERS, ...) \
  extern "C" __global__ void name(const uint4* x, const uint64_t* descriptors, float* out) { \
    __shared__ __align__(1024) uint4 tiles[2048]; \
    for (int i = threadIdx.x; i < 2048; i += 128) tiles[i] = x[i]; \
    proxy_fence(); \
    __syncthreads(); \
    uint64_t a = descriptors[2 * blockIdx.x] + (address_of(tiles) >> 4); \
    uint64_t b = descriptors[2 * blockIdx.x + 1] + (address_of(tiles) >> 4); \
    uint4 held = x[threadIdx.x]; \
    float d[REGISTERS]; \
    out += (blockIdx.x * 128 + threadIdx.x) * REGISTERS; \
    _Pragma("unroll") for (int i = 0; i < REGISTERS; i++) d[i] = out[i]; \
    begin_products(); \
    asm volatile("wgmma.mma_async.sync.aligned." __VA_ARGS__ \
                 : "l"(a), "l"(b), "r"(held.x), "r"(held.y), "r"(held.z), "r"(held.w)); \
    commit_products(); \
    wait_for_products<0>(); \
    _Pragma("unroll") for (int i = 0; i < REGISTERS; i++) out[i] = d[i]; \
  }
#define EIGHT " {%0, %1, %2, %3, %4, %5, %6, %7}, "
#define FORTY " {" TEN() TEN(1) TEN(2) "%30, %31, %32, %33, %34, %35, %36, %37, %38, %39}, "
#define HELD "{%10, %11, %12, %13}, "

PRODUCT_KERNEL(wgmma_bf16, 8, "m64n16k16.f32.bf16.bf16" EIGHT "%8, %9, 1, 1, 1, 0, 0;" : SUMS8(d, 0))
PRODUCT_KERNEL(wgmma_transposed, 40, "m64n80k16.f32.bf16.bf16" FORTY "%40, %41, 0, 1, -1, 1, 1;"
               : SUMS32(d, 0), SUMS8(d, 32))
PRODUCT_KERNEL(wgmma_fp16, 8, "m64n16k16.f32.f16.f16" EIGHT HELD "%9, 1, -1, 1, 1;" : SUMS8(d, 0))
PRODUCT_KERNEL(wgmma_tf32, 8, "m64n16k8.f32.tf32.tf32" EIGHT HELD "%9, 1, 1, 1;" : SUMS8(d, 0))
PRODUCT_KERNEL(wgmma_e4m3, 8, "m64n16k32.f32.e4m3.e4m3" EIGHT HELD "%9, 1, 1, 1;" : SUMS8(d, 0))
PRODUCT_KERNEL(wgmma_mixed_fp8, 8, "m64n16k32.f32.e5m2.e4m3" EIGHT "%8, %9, 1, 1, 1;" : SUMS8(d, 0))
#define BITS(i) "+r"(reinterpret_cast<unsigned&>(d[i]))
PRODUCT_KERNEL(wgmma_fp16_sums, 4, "m64n16k16.f16.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 1, 0;"
               : BITS(0), BITS(1), BITS(2), BITS(3))

// A block for each (column, row, offset in shared memory).
extern "C" __global__ void box_loads(
    const __grid_constant__ CUtensorMap map, const int3* places, int bytes, unsigned char* out) {
  __shared__ __align__(1024) unsigned char room[4096];
  __shared__ uint64_t full;
  int3 at = places[blockIdx.x];
  if (threadIdx.x == 0) set_up(&full, 1);
  __syncthreads();
  if (threadIdx.x == 0) arrive_expecting(&full, bytes), load_box(room + at.z, map, at.x, at.y, &full);
  wait_for(&full, 0);
  for (int i = threadIdx.x; i < bytes; i += blockDim.x) out[blockIdx.x * bytes + i] = room[at.z + i];
}

// From a box of a 3D array, and a run of bytes after it, to a box of a 2D array and a run of bytes.
extern "C" __global__ void bulk_copies(
    const __grid_constant__ CUtensorMap from, const int* x, const __grid_constant__ CUtensorMap to,
    int* out) {
  __shared__ __align__(1024) int room[256];
  __shared__ uint64_t full;
  unsigned first, leader, elected;
  asm volatile("{ .reg .pred p; elect.sync %0|p, -1; selp.u32 %1, 1, 0, p; }" : "=r"(leader), "=r"(elected));
  out[256 + threadIdx.x] = 2 * leader + elected;
  if (!elected) return;
  set_up(&full, 1);
  asm volatile("fence.mbarrier_init.release.cluster; prefetch.tensormap [%0];" ::"l"(&from) : "memory");
  asm volatile("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], 1024;" ::"r"(address_of(&full)));
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.tile.mbarrier::complete_tx::bytes"
               " [%0], [%1, {%3, %4, %5}], [%2];"
               ::"r"(address_of(room)), "l"(&from), "r"(address_of(&full)), "r"(4), "r"(2), "r"(1) : "memory");
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 512, [%2];"
               ::"r"(address_of(room + 128)), "l"(x + 4), "r"(address_of(&full)) : "memory");
  arrive(&full);
  wait_for(&full, 0);
  store_box(to, 12, 5, room);
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 1024;"
               ::"l"(out), "r"(address_of(room)) : "memory");
  commit_stores();
  asm volatile("cp.async.bulk.wait_group 0; mbarrier.inval.shared::cta.b64 [%0];"
               ::"r"(address_of(&full)) : "memory");
  first = out[0];
  out[288] = first;
}

extern "C" __global__ void matrix_stores(const uint4* x, uint4* out) {
  __shared__ uint4 rows[56];
  uint4 v = x[threadIdx.x];
  unsigned to = address_of(rows + (threadIdx.x ^ 5));
  asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
               ::"r"(to), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w) : "memory");
  asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0 + 512], {%1, %2};"
               ::"r"(to), "r"(v.y), "r"(v.z) : "memory");
  asm volatile("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0 + 768], {%1};" ::"r"(to), "r"(v.w) : "memory");
  __syncwarp();
  for (int i = threadIdx.x; i < 56; i += 32) out[i] = rows[i];
}

// The first warp fills a buffer four times, and the two others take from it.
extern "C" __global__ void named_barriers(const int* x, int* out) {
  __shared__ int buffer[32];
  int t = threadIdx.x, sum = 0;
  for (int round = 0; round < 4; round++) {
    if (t < 32) {
      if (round) asm volatile("bar.sync 2, 96;" ::: "memory");
      buffer[t] = x[32 * round + t];
      asm volatile("bar.arrive 1, 96;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 96;" ::: "memory");
      sum = 3 * sum + buffer[(t + round) % 32];
      if (round < 3) asm volatile("bar.arrive 2, 96;" ::: "memory");
    }
  }
  out[t] = sum;
}
