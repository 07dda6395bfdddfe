#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
namespace cg = cooperative_groups;

extern "C" __global__ void wide_tiles(const int* x, int* out) {
  __shared__ int sums[256];
  auto block = cg::this_thread_block();
  auto tile = cg::tiled_partition<64>(block);
  int t = threadIdx.x;
  sums[t] = cg::reduce(tile, x[t], cg::plus<int>()) + t;
  tile.sync();
  out[t] = sums[t ^ 63] + tile.shfl(x[t], 40);
}

extern "C" __global__ void grid_barrier(const int* x, int* out) {
  auto grid = cg::this_grid();
  int i = grid.thread_rank(), value = x[i];
  for (int round = 0; round < 3; round++) {
    out[i] = value;
    grid.sync();
    value += out[(i + 70) % grid.size()];
    grid.sync();
  }
  out[i] = value;
}
