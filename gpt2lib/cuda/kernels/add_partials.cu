// Draft
// total[c] += the sum of column c of partials (rows, C), always in the same order.
// A block is (32, up to 32) threads: 32 columns, with the rows dealt out among its warps.
extern "C" __global__ void add_partials(float* total, const float* partials, int rows, int C) {
    __shared__ float sums[32][32];
    int c = blockIdx.x * 32 + threadIdx.x;
    float sum = 0.0f;
    if (c < C) {
        for (size_t row = threadIdx.y; row < rows; row += blockDim.y) sum += partials[row * C + c];
    }
    sums[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y > 0 || c >= C) return;
    for (int y = 1; y < blockDim.y; y++) sum += sums[y][threadIdx.x];
    total[c] += sum;
}
