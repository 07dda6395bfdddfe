// Built from the notebook A3/02_reductions. Change it there, not here.
// Added to the variance, as in A1. [[maybe_unused]] stops a warning that this file never uses it.
[[maybe_unused]] constexpr float EPS = 1e-5f;
