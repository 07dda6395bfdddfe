// Of the driver's interface, a kernel needs only the tensor map, which ptxsim.TensorMap fills in.
#pragma once
typedef struct alignas(64) CUtensorMap_st { unsigned long long opaque[16]; } CUtensorMap;
