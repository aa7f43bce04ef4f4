// The discrete Fourier transform, in O(n log n) for any length.
#pragma once

#include <complex>
#include <vector>

#include <tilefold/types.hpp>

namespace tilefold {

using Complex = std::complex<double>;

class Fourier {
 public:
  explicit Fourier(Index length);

  /// The elements that `transform` needs.
  [[nodiscard]] Index room() const { return 2 * std::ssize(roots_); }
  /// The forward transform of the first `length` elements, in place.
  void transform(Complex* data) const;

 private:
  void transform_smooth(Complex* data) const;
  void pass(Index radix, Index stride, const Complex* from, Complex* to) const;

  std::vector<Index> radices_;
  std::vector<Complex> roots_;  ///< of unity, as many as the product of the radices
  /// Both empty unless the length has a large prime factor.
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
};

}  // namespace tilefold
