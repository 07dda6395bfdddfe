// The Hopper product on fp8 operands. A7/03 describes it.
#include "pipeline.cuh"
#include "cast_patch.cuh"

struct InFp8 {
    const Meter* of_a;
    float undo_both;
    unsigned char *plain, *transposed;
    Meter *meter, mine;

    __device__ __forceinline__ void unscale(Totals& totals) {
        for (float& sum : totals.sums) sum *= undo_both;
        for (float& sum : totals.of_rows) sum /= of_a->scale;
    }
    // What comes out of GELU, either way, is read only by products. So it is never stored as bf16.
    __device__ __forceinline__ void store(const Product& p, Pack (&patch)[4], int row, int column) {
        if (EPILOGUE == PLAIN) InBf16().store(p, patch, row, column);
        else cast_patch(plain, transposed, patch, row, column, p.M, p.N, mine);
    }
    __device__ void finish() {
        if (EPILOGUE != PLAIN) report(meter, mine);
    }
};

extern "C" __global__ void __launch_bounds__(384, 1) matmul_fp8(
    const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, result* out,
    real* pre, float* row_sums, const real* bias, int M, int N, int K, int splits, bool accumulate,
    const Meter* of_a, const Meter* of_b, unsigned char* plain, unsigned char* transposed,
    Meter* meter) {
    InFp8 format = {of_a, 1 / of_a->scale / of_b->scale, plain, transposed, meter,
                    {EPILOGUE == PLAIN ? 0.0f : meter->scale}};
    run_pipeline({a, b, out, pre, row_sums, bias, M, N, K, splits, accumulate}, format);
}
