// Built from the notebook A3/03_matmul. Change it there, not here.
#include "real.cuh"

// A product out = A @ B is compiled for the way that its matrices are stored. A is (M, K), or
// (K, M) if A_TRANSPOSED; B is (K, N), or (N, K) if B_TRANSPOSED.
#ifndef A_TRANSPOSED
#define A_TRANSPOSED 0
#define B_TRANSPOSED 0
#define FLOAT_RESULT 0
#endif

// An activation is stored as a real, and a weight's gradient as a float.
#if FLOAT_RESULT
using result = float;
#else
using result = real;
#endif
