// out (M, N) = A (M, K) @ B (N, K).T, where A_T and B_T say that an operand is stored transposed.
// One warpgroup loads tiles, and two multiply. A block stays, and takes every gridDim.x-th tile.
#ifndef STAGES
#define STAGES 4
#endif
#ifndef BAND
#define BAND 8  // tiles go down so many rows before they go right, to share B in the L2 cache
#endif
constexpr int ROWS = 128, COLUMNS = 256, BOX = 64 * 128;  // a box is 64 rows of 128 bytes
constexpr int OUT_BOXES = STAGES == 4 ? 2 : 4;

struct Stage { char a[2 * BOX], b[4 * BOX]; };
struct Room {
  Stage stages[STAGES];
  char out[2][OUT_BOXES * BOX];
  uint64_t full[STAGES], empty[STAGES];
};

struct Turn {
  int stage = 0, parity = 0;
  __device__ void next() { if (++stage == STAGES) stage = 0, parity ^= 1; }
};

__device__ int2 corner_of(int tile, int M, int N) {
  int down = (M + ROWS - 1) / ROWS, across = (N + COLUMNS - 1) / COLUMNS;
  int first = tile / (BAND * across) * BAND, within = tile % (BAND * across);
  int height = min(BAND, down - first);
  return make_int2((first + within % height) * ROWS, within / height * COLUMNS);
}

// For the step-th 32 bytes of K, in boxes that are swizzled by 128 bytes.
template <bool T> __device__ uint64_t describe(const char* tile, int step) {
  uint64_t start = address_of(tile) + step * (T ? 16 * 128 : 32);
  return start >> 4 | uint64_t(BOX >> 4) << 16 | uint64_t(1024 >> 4) << 32 | 1ull << 62;
}

#define SUMS128 "{" TEN() TEN(1) TEN(2) TEN(3) TEN(4) TEN(5) TEN(6) TEN(7) TEN(8) TEN(9) TEN(10) \
  TEN(11) "%120, %121, %122, %123, %124, %125, %126, %127}"
#define PRODUCT(shape_and_types, flips) \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, %130, 0; wgmma.mma_async.sync.aligned." \
               shape_and_types SUMS128 ", %128, %129, p, 1, 1" flips "; }" \
               : SUMS32(d, 0), SUMS32(d, 32), SUMS32(d, 64), SUMS32(d, 96) \
               : "l"(a), "l"(b), "r"(keep), "n"(int(A_T)), "n"(int(B_T)))

template <bool A_T, bool B_T, bool FP8>
__device__ void multiply(float (&d)[128], uint64_t a, uint64_t b, int keep) {
  if constexpr (FP8) PRODUCT("m64n256k32.f32.e4m3.e4m3 ", "");
  else PRODUCT("m64n256k16.f32.bf16.bf16 ", ", %131, %132");
}

template <bool T, int BOXES>
__device__ void load_tile(char* to, const CUtensorMap& map, int row, int k, uint64_t* full) {
  if (!T) load_box(to, map, k, row, full);
  for (int i = 0; T && i < BOXES; i++) load_box(to + i * BOX, map, row + 64 * i, k, full);
}

__device__ unsigned narrowed(const float* pair) {
  __nv_bfloat162 both = __floats2bfloat162_rn(pair[0], pair[1]);
  return *reinterpret_cast<unsigned*>(&both);
}

__device__ void store_16x16(char* to, const float* d) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
               ::"r"(address_of(to)), "r"(narrowed(d)), "r"(narrowed(d + 2)), "r"(narrowed(d + 4)),
               "r"(narrowed(d + 6)) : "memory");
}

__device__ void store_sums(const CUtensorMap& out, int2 at, char* boxes, float (&d)[128], int team) {
  int t = threadIdx.x % 128, row = t / 32 * 16 + t % 16;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    char* box = boxes + i % OUT_BOXES * BOX;
    if (t == 0) wait_until_stores_have_read<OUT_BOXES - 1>();
    sync_warpgroup(1 + team);
#pragma unroll
    for (int j = 0; j < 4; j++)
      store_16x16(box + row * 128 + ((2 * j + t % 32 / 16) ^ row % 8) * 16, d + 32 * i + 8 * j);
    proxy_fence();
    sync_warpgroup(1 + team);
    if (t == 0) store_box(out, at.y + 64 * i, at.x + 64 * team, box), commit_stores();
  }
}

template <bool A_T, bool B_T, bool FP8>
__global__ __launch_bounds__(384, 1) void hopper_matmul(
    const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
    const __grid_constant__ CUtensorMap out, int M, int N, int K) {
  extern __shared__ __align__(1024) char bytes[];
  Room& room = *reinterpret_cast<Room*>(bytes);
  constexpr int DEPTH = FP8 ? 128 : 64;
  int tiles = (M + ROWS - 1) / ROWS * ((N + COLUMNS - 1) / COLUMNS), team = threadIdx.x / 128;
  if (threadIdx.x < STAGES) set_up(room.full + threadIdx.x, 1), set_up(room.empty + threadIdx.x, 2);
  __syncthreads();
  Turn turn;
  if (team == 2) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    for (int tile = blockIdx.x; threadIdx.x == 256 && tile < tiles; tile += gridDim.x) {
      int2 at = corner_of(tile, M, N);
      for (int k = 0; k < K; k += DEPTH, turn.next()) {
        wait_for(room.empty + turn.stage, turn.parity ^ 1);
        arrive_expecting(room.full + turn.stage, sizeof(Stage));
        load_tile<A_T, 2>(room.stages[turn.stage].a, a, at.x, k, room.full + turn.stage);
        load_tile<B_T, 4>(room.stages[turn.stage].b, b, at.y, k, room.full + turn.stage);
      }
    }
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    float d[128];
    for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
      int before = -1;  // the stage whose products may still be running
      for (int k = 0; k < K; k += DEPTH, turn.next()) {
        const Stage& stage = room.stages[turn.stage];
        wait_for(room.full + turn.stage, turn.parity);
        begin_products();
#pragma unroll
        for (int j = 0; j < 4; j++)
          multiply<A_T, B_T, FP8>(d, describe<A_T>(stage.a + team * BOX, j), describe<B_T>(stage.b, j), k + j);
        commit_products();
        wait_for_products<1>();
        if (before >= 0 && threadIdx.x % 128 == 0) arrive(room.empty + before);
        before = turn.stage;
      }
      wait_for_products<0>();
      if (threadIdx.x % 128 == 0) arrive(room.empty + before);
      store_sums(out, corner_of(tile, M, N), room.out[team], d, team);
    }
    wait_until_stores_have_read<0>();
  }
}
