float sigmoid(float x) { return x < -80 ? 0 : 1 / (1 + exp(-x)); }

// The normal distribution below x, by Abramowitz and Stegun's formula 7.1.26.
float normal_below(float x) {
  const float z = min(abs(x) * 0.70710678, 12);
  const float t = 1 / (1 + 0.3275911 * z);
  const float series =
      0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)));
  const float tail = 0.5 * t * series * exp(-z * z);
  return x < 0 ? tail : 1 - tail;
}

// The built-in tanh overflows on some devices, and the built-in log is coarse near 1.
float activate(uint function, float x) {
  if (function == kIdentity) return x;
  if (function == kRelu) return x < 0 ? 0 : x;
  if (function == kGelu) return x * normal_below(x);
  if (function == kSoftplus) {
    const float t = exp(-abs(x));
    return max(x, 0) + (t < 0.02 ? t * (1 - t * (0.5 - t * (1.0 / 3 - t / 4))) : log(1 + t));
  }
  const float square = x * x;
  if (function == kTanh) {
    if (square < 0.04)
      return x * (1 - square * (1.0 / 3 - square * (2.0 / 15 - square * 17 / 315)));
    return 2 * sigmoid(2 * x) - 1;
  }
  const float share = sigmoid(function == kGeluTanh ? x * (1.5957691 + 0.07135482 * square) : x);
  return function == kSigmoid ? share : x * share;
}
