// Included before every kernel: what nvcc provides unasked, and a run-time compiler does not.
#pragma once
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <cmath>
#include <cstddef>
#include <cstdint>

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
