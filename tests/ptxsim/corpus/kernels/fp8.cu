#include <cuda_fp8.h>

extern "C" __global__ void fp8_types(const float4* x, unsigned* packed, float4* back) {
  int t = threadIdx.x;
  float4 v = x[t];
  packed[2 * t] = __nv_fp8x4_e4m3(v).__x;
  packed[2 * t + 1] = __nv_fp8x4_e5m2(v).__x;
  float2 pair = float2(__nv_fp8x2_e4m3(make_float2(v.z, v.w)));
  back[t] = make_float4(float(__nv_fp8_e4m3(v.x)), float(__nv_fp8_e5m2(v.y)), pair.x, pair.y);
}
