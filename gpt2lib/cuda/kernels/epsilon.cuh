// Draft
constexpr float EPS = 1e-5f;  // added to the variance, as in A1
