// Built from the notebook A3/02_reductions. Change it there, not here.
// total[c] += the sum of column c of partials (rows, C), always in the same order.
// A block is (32, up to 32) threads: 32 columns, and a run of rows for each warp.
extern "C" __global__ void add_partials(float* total, const float* partials, int rows, int C) {
    __shared__ float sums[32][32];
    int c = blockIdx.x * 32 + threadIdx.x;
    int each = (rows + blockDim.y - 1) / blockDim.y;
    int first = threadIdx.y * each, last = min(first + each, rows);
    float sum = 0.0f;
    if (c < C) {
        #pragma unroll 16  // so that many loads are under way at once
        for (int row = first; row < last; row++) sum += partials[(size_t)row * C + c];
    }
    sums[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y > 0 || c >= C) return;
    for (int y = 1; y < blockDim.y; y++) sum += sums[y][threadIdx.x];
    total[c] += sum;
}
