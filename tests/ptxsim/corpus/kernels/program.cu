// A whole program, as a tutorial would have it.
#include <algorithm>
#include <chrono>
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <iostream>
#include <limits>
#include <type_traits>
#include <vector>
using namespace std;
using namespace std::chrono;

#define CHECK(call) \
  do { if ((call) != cudaSuccess) std::cerr << "failed: }" << std::endl; } while (0)
#define LIMIT (2 * HALF)
constexpr int HALF = 250;
int side = 8;
int area = side * side;
std::vector<int> results;

struct Range { int low, high; };
struct Timer {
  steady_clock::time_point start = steady_clock::now();
  void show() { cout << "done"; }
};
constexpr Range range_of(int limit) { return {-limit, limit}; }

namespace kernels {
template <class T> __global__ void clamped(const T* x, T* out) {
  static_assert(std::is_integral_v<T> && !std::is_same<T, float>::value, "whole numbers");
  const uint i = threadIdx.x;
  Range range = range_of(LIMIT);
  T least = std::numeric_limits<T>::lowest();
  out[i] = i ? std::min(std::max(x[i], range.low), range.high) + int(half(2.0f)) : least;
}

template <class T> void clamped(const std::vector<T>& x, T* out) {
  clamped<T><<<1, x.size()>>>(x.data(), out);
}
}  // namespace kernels

static void fill(std::vector<int>& x) { for (int& v : x) v = rand(); }

int main(int argc, char** argv) {
  std::vector<int> x(area);
  int* out;
  fill(x);
#ifndef QUIET
  Timer().show();
#endif
  CHECK(cudaMalloc(&out, sizeof(int) * area));
  kernels::clamped(x, out);
}
