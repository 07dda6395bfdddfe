// What flash attention's three kernels need to run on TMA and wgmma. A7/01 describes them.
// A block is one warpgroup. The grid is (T / 64, heads, B), and tile n is positions 64 * n onwards.
#include "flash_tiles.cuh"
#include "online_softmax.cuh"
#include "tma_load.cuh"
#include "wgmma.cuh"

#ifndef GROUP
#define GROUP 1  // so many heads of queries share one of keys and values
#endif

struct Pair { Box first, second; };

struct Tiles {
    Pair kept, passing[2];  // the block's own positions, and those that pass by
    float lse[2][SPAN], delta[2][SPAN];
    uint64_t kept_full, full[2];
};

// The whole block calls it. The arguments count the loads that each barrier waits for.
__device__ Tiles& set_up_tiles(int kept, int passing) {
    extern __shared__ Tiles tiles[];
    if (threadIdx.x == 0) {
        barrier_init(&tiles->kept_full, kept);
        barrier_init(&tiles->full[0], passing), barrier_init(&tiles->full[1], passing);
    }
    __syncthreads();
    return *tiles;
}

// Start loading tile n of a head, from an array of (B * T, heads * 64). One thread calls it.
__device__ void load_head(Box& box, const CUtensorMap& array, int head, int n, uint64_t* full) {
    tma_load<true>(&box, 1, array, (blockIdx.z * gridDim.x + n) * SPAN, head * SPAN, full);
}

// Start loading tile n of the keys and the values that this block's queries look at.
__device__ void load_keys(Tiles& tiles, const CUtensorMap& qkv, unsigned n) {
    if (threadIdx.x != 0) return;
    int head = gridDim.y + blockIdx.y / GROUP;
    load_head(tiles.passing[n % 2].first, qkv, head, n, &tiles.full[n % 2]);
    load_head(tiles.passing[n % 2].second, qkv, head + gridDim.y / GROUP, n, &tiles.full[n % 2]);
}

// The n-th pair to pass, once it has landed.
__device__ const Pair& landed(Tiles& tiles, unsigned n) {
    wait_for(&tiles.full[n % 2], n / 2 % 2);
    return tiles.passing[n % 2];
}

// wgmma spreads 64 x 64 sums over four warps just as A3's strips are spread.
#define STRIP "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 " \
              "{" TEN() TEN(1) TEN(2) "%30, %31}, "

__device__ __forceinline__ void pin(Strip& sums) {
    for (Sums& square : sums.squares) pin(square.values);
}

// Start sums = left @ right.T, as one group. A step is 32 bytes along a row, which adds 2 to a
// descriptor. `left` is read from shared memory each time: where it stayed in registers from one
// tile to the next, CUDA 13.0's assembler gave those registers to other values.
__device__ __forceinline__ void start_dots(Strip& sums, const Box& left, const Box& right) {
    uint64_t a = descriptor<true>(&left, 0), b = descriptor<true>(&right, 0);
    pin(sums);
    wgmma_fence();
    asm volatile(STRIP "%32, %33, 0, 1, 1, 0, 0;" : SUMS16(0), SUMS16(16) : "l"(a), "l"(b));
    #pragma unroll
    for (int step = 1; step < 4; step++) {
        asm volatile(STRIP "%32, %33, 1, 1, 1, 0, 0;"
                     : SUMS16(0), SUMS16(16) : "l"(a + 2 * step), "l"(b + 2 * step));
    }
    wgmma_commit();
}

// Start sums += weights @ tile, as one group. The weights go in from registers, and a step is 16
// rows of the tile, which adds 128 to its descriptor.
__device__ __forceinline__ void start_mix(Strip& sums, const Strip& weights, const Box& tile) {
    uint64_t b = descriptor<false>(&tile, 0);
    LeftStrip left;
    #pragma unroll
    for (int step = 0; step < 4; step++) {
        left.squares[step] = as_left(weights.squares[step]);
        for (unsigned& pair : left.squares[step].pairs) asm volatile("" : "+r"(pair));  // as `pin`
    }
    pin(sums);
    wgmma_fence();
    #pragma unroll
    for (int step = 0; step < 4; step++) {
        const unsigned* a = left.squares[step].pairs;
        asm volatile(STRIP "{%32, %33, %34, %35}, %36, 1, 1, 1, 1;" : SUMS16(0), SUMS16(16)
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b + 128 * step));
    }
    wgmma_commit();
}

// Wait for every product, and so for these sums.
template <typename... Strips>
__device__ __forceinline__ void finish(Strips&... sums) {
    wgmma_wait<0>();
    (pin(sums), ...);
}

// Divide tile n's weighted sums by the sums of their weights, and write its lse.
__device__ __forceinline__ void end_softmax(Strip& mixed, Softmax (&rows)[2], float* lse, int n) {
    #pragma unroll
    for (int half = 0; half < 2; half++) {
        float total = rows[half].sum;
        for (int d = 1; d < 4; d *= 2) total += __shfl_xor_sync(0xffffffff, total, d);
        size_t at = statistic(n * SPAN + warp_row() + row_of(2 * half), gridDim.x * SPAN);
        if (threadIdx.x % 4 == 0) lse[at] = rows[half].max + logf(total);
        float share = 1.0f / total;
        #pragma unroll
        for (int i = 2 * half; i < 32; i += 4) mixed[i] *= share, mixed[i + 1] *= share;
    }
}

// Write tile n of a head, in an array of (B * T, heads * 64). A lane holds scattered pairs, so they
// pass through a box that is no longer needed, and leave in whole lines.
__device__ __forceinline__ void store_head(bf16* array, int heads, int head, int n, Strip& sums,
                                           Box& spare) {
    int lane = threadIdx.x % 32;
    #pragma unroll
    for (int i = 0; i < 32; i += 2) {
        auto* pairs = reinterpret_cast<__nv_bfloat162*>(spare.chunk(warp_row() + row_of(i), i / 4));
        pairs[lane % 4] = __floats2bfloat162_rn(sums[i], sums[i + 1]);
    }
    __syncwarp();
    size_t first = (size_t)(blockIdx.z * gridDim.x + n) * SPAN;
    #pragma unroll
    for (int below = 0; below < 16; below += 4) {
        int row = warp_row() + below + lane / 8;
        int4* line = reinterpret_cast<int4*>(array + ((first + row) * heads + head) * SPAN);
        line[lane % 8] = *reinterpret_cast<int4*>(spare.chunk(row, lane % 8));
    }
}
