// Built from the notebook A3/02_reductions. Change it there, not here.
// Added to the variance, as in A1.
constexpr float EPS = 1e-5f;
