// Functions of one vector. The polynomials are minimax fits, good to about 1e-7.
#pragma once

#include "microkernels/templates/vectors.hpp"

namespace tilefold::kernels {

/// Takes the highest power's coefficient first.
template <class S, class... Floats>
TILEFOLD_INLINE Vec<S> polynomial(Vec<S> x, float highest, Floats... lower) {
  Vec<S> sum = S::broadcast(highest);
  ((sum = S::fma(sum, x, S::broadcast(lower))), ...);
  return sum;
}

template <class S>
TILEFOLD_INLINE Vec<S> clamp(Vec<S> x, float low, float high) {
  return S::min(S::broadcast(high), S::max(S::broadcast(low), x));
}

/// `negative` where x is below zero or NaN, and `other` elsewhere.
template <class S>
TILEFOLD_INLINE Vec<S> by_sign(Vec<S> x, Vec<S> negative, Vec<S> other) {
  return S::select_le(S::broadcast(0), x, other, negative);
}

/// Reduces Sign * x to n ln 2 + r, and returns `combine(2^(n-1), 2 exp(r))`. The product of the two is
/// exp(Sign * x). The power is halved because 2^n would overflow at the top of the range.
template <class S, int Sign, class Combine>
TILEFOLD_INLINE Vec<S> split_exp(Vec<S> x, const Combine& combine) {
  x = Sign > 0 ? clamp<S>(x, -87.5F, 88.8F) : clamp<S>(x, -88.8F, 87.5F);
  // Adding 1.5 * 2^23 rounds to a whole number, and 126 more leaves the exponent of 2^(n-1) in the low bits.
  const Vec<S> shifter = S::broadcast(0x1.8p23F + 126);
  const Vec<S> shifted = S::fma(x, S::broadcast(Sign * 1.44269504F), shifter);
  const Vec<S> n = S::sub(shifted, shifter);
  const Vec<S> signed_r =
      S::fma(n, S::broadcast(Sign * 2.12194440e-4F), S::fma(n, S::broadcast(Sign * -0.693359375F), x));
  return combine(S::low_bits_to_exponent(shifted),
                 polynomial<S>(signed_r, Sign * 0.0165805854F, 0.0837962404F, Sign * 0.333352745F,
                               0.999982953F, Sign * 1.9999994F, 2.0F));
}

template <class S>
TILEFOLD_INLINE Vec<S> exp(Vec<S> x) {
  return split_exp<S, 1>(
      x, [](Vec<S> power, Vec<S> rest) TILEFOLD_INLINE_LAMBDA { return S::mul(power, rest); });
}

/// scale * sigmoid(x)
template <class S>
TILEFOLD_INLINE Vec<S> scaled_sigmoid(Vec<S> scale, Vec<S> x) {
  return S::div(scale, split_exp<S, -1>(x, [](Vec<S> power, Vec<S> rest) TILEFOLD_INLINE_LAMBDA {
                  return S::fma(power, rest, S::broadcast(1));
                }));
}

template <class S>
TILEFOLD_INLINE Vec<S> hard_sigmoid(Vec<S> x, float alpha, float beta) {
  return clamp<S>(polynomial<S>(x, alpha, beta), 0, 1);
}

template <class S>
TILEFOLD_INLINE Vec<S> tanh(Vec<S> x) {
  const Vec<S> far = S::sub(scaled_sigmoid<S>(S::broadcast(2), S::add(x, x)), S::broadcast(1));
  // Near zero, that subtraction would cancel.
  const Vec<S> near = S::mul(
      x, polynomial<S>(S::mul(x, x), 0.0164586138F, -0.0526840724F, 0.133209407F, -0.333329588F, 1.0F));
  return S::select_le(S::abs(x), S::broadcast(0.55F), near, far);
}

/// The standard normal distribution's cumulative probability, from a fit to the logarithm of its tail.
template <class S>
TILEFOLD_INLINE Vec<S> normal_cdf(Vec<S> x) {
  const Vec<S> distance = S::abs(x);
  const Vec<S> fit =
      exp<S>(polynomial<S>(distance, 1.67747964e-06F, 1.15237697e-06F, -0.000425510225F, 0.00534139015F,
                           -0.0366987549F, -0.31819734F, -0.797897279F, -0.693146944F));
  const Vec<S> tail = S::select_le(S::broadcast(6), distance, S::broadcast(0), fit);
  return by_sign<S>(x, tail, S::sub(S::broadcast(1), tail));
}

template <class S>
TILEFOLD_INLINE Vec<S> erf(Vec<S> x) {
  const Vec<S> far = polynomial<S>(normal_cdf<S>(S::mul(x, S::broadcast(1.41421356F))), 2.0F, -1.0F);
  const Vec<S> near = S::mul(x, polynomial<S>(S::mul(x, x), 0.00451611448F, -0.0266497023F, 0.11281053F,
                                              -0.376125157F, 1.12837911F));
  return S::select_le(S::abs(x), S::broadcast(0.6F), near, far);
}

/// x/2 * (1 + tanh(u)) = x * sigmoid(2u), where u = sqrt(2/pi) * (x + 0.044715 x^3).
template <class S>
TILEFOLD_INLINE Vec<S> gelu_tanh(Vec<S> x) {
  constexpr float twice_root = 1.59576912F;
  return scaled_sigmoid<S>(x, S::mul(x, polynomial<S>(S::mul(x, x), twice_root * 0.044715F, twice_root)));
}

}  // namespace tilefold::kernels
