#include <cub/cub.cuh>

extern "C" __global__ void block_primitives(const int* x, int* out) {
  using Load = cub::BlockLoad<int, 64, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Sort = cub::BlockRadixSort<int, 64, 4>;
  using Scan = cub::BlockScan<int, 64>;
  using Reduce = cub::BlockReduce<int, 64>;
  __shared__ union {
    Load::TempStorage load;
    Sort::TempStorage sort;
    Scan::TempStorage scan;
    Reduce::TempStorage reduce;
  } room;
  int items[4];
  Load(room.load).Load(x, items);
  __syncthreads();
  Sort(room.sort).Sort(items);
  __syncthreads();
  Scan(room.scan).ExclusiveSum(items, items);
  __syncthreads();
  int total = Reduce(room.reduce).Sum(items[1], 50);
  cub::StoreDirectBlocked(threadIdx.x, out, items);
  if (threadIdx.x == 0) out[256] = total;
}
