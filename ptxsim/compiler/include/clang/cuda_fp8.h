// The two 8-bit floats, alone, in pairs and in fours. Conversions saturate, as a GPU's do.
#pragma once
#include <cuda_bf16.h>

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };
enum __nv_saturation_t { __NV_SATFINITE = 1 };

PTXSIM_OP2(uint16_t, "h", __ptxsim_to_e4m3, float, "f", "cvt.rn.satfinite.e4m3x2.f32")
PTXSIM_OP2(uint16_t, "h", __ptxsim_to_e5m2, float, "f", "cvt.rn.satfinite.e5m2x2.f32")
PTXSIM_OP1(uint32_t, "r", __ptxsim_from_e4m3, uint16_t, "h", "cvt.rn.f16x2.e4m3x2")
PTXSIM_OP1(uint32_t, "r", __ptxsim_from_e5m2, uint16_t, "h", "cvt.rn.f16x2.e5m2x2")

PTXSIM_FN uint16_t __nv_cvt_float2_to_fp8x2(
    float2 v, __nv_saturation_t, __nv_fp8_interpretation_t type) {
  return type == __NV_E4M3 ? __ptxsim_to_e4m3(v.y, v.x) : __ptxsim_to_e5m2(v.y, v.x);
}
PTXSIM_FN uint8_t __nv_cvt_float_to_fp8(
    float x, __nv_saturation_t saturation, __nv_fp8_interpretation_t type) {
  return __nv_cvt_float2_to_fp8x2({x, 0}, saturation, type);
}

#define PTXSIM_FP8(type) \
  struct __align__(2) __nv_fp8x2_##type { \
    uint16_t __x; \
    __nv_fp8x2_##type() = default; \
    PTXSIM_FN explicit __nv_fp8x2_##type(float2 v) : __x(__ptxsim_to_##type(v.y, v.x)) {} \
    PTXSIM_FN explicit operator float2() const { \
      return __half22float2(__builtin_bit_cast(half2, __ptxsim_from_##type(__x))); \
    } \
  }; \
  struct __nv_fp8_##type { \
    uint8_t __x; \
    __nv_fp8_##type() = default; \
    PTXSIM_FN explicit __nv_fp8_##type(float x) : __x(__ptxsim_to_##type(0, x)) {} \
    PTXSIM_FN explicit operator float() const { \
      return __low2float(__builtin_bit_cast(half2, __ptxsim_from_##type(__x))); \
    } \
  }; \
  struct __align__(4) __nv_fp8x4_##type { \
    uint32_t __x; \
    __nv_fp8x4_##type() = default; \
    PTXSIM_FN explicit __nv_fp8x4_##type(float4 v) \
        : __x(__ptxsim_to_##type(v.y, v.x) | __ptxsim_to_##type(v.w, v.z) * 0x10000u) {} \
  };
PTXSIM_FP8(e4m3)
PTXSIM_FP8(e5m2)
