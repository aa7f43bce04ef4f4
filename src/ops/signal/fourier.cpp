// Lengths with small factors take Stockham's passes. Bluestein's identity turns any other into a convolution.
#include "ops/signal/fourier.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

#include "core/memory_account.hpp"

namespace tilefold {
namespace {

constexpr Index largest_radix = 13;

/// std::complex's product checks for infinity, which costs a call.
Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

Complex root_of_unity(Index power, Index order) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(power) / static_cast<double>(order));
}

/// Returns the factor that is left.
Index take_radices(Index length, std::vector<Index>& radices) {
  radices.clear();
  for (const Index radix : {4, 2, 3, 5, 7, 11, 13}) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length;
}

}  // namespace

Fourier::Fourier(Index length) {
  Index size = length;
  if (take_radices(length, radices_) != 1) {
    size = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(2 * length - 1)));
    take_radices(size, radices_);
  }
  require_room(size, (size == length ? 1 : 4) * sizeof(Complex));
  roots_.resize(static_cast<std::size_t>(size));
  for (Index i = 0; Complex & root : roots_) root = root_of_unity(i++, size);
  if (size == length) return;

  filter_.resize(2 * roots_.size());
  for (Index i = 0, square = 0; i < length; ++i) {
    chirp_.push_back(root_of_unity(square, 2 * length));
    filter_[static_cast<std::size_t>(i)] = filter_[static_cast<std::size_t>((size - i) % size)] =
        std::conj(chirp_.back()) / static_cast<double>(size);
    square = (square + 2 * i + 1) % (2 * length);
  }
  transform_smooth(filter_.data());
  filter_.resize(roots_.size());
}

void Fourier::transform(Complex* data) const {
  if (chirp_.empty()) {
    transform_smooth(data);
    return;
  }
  for (std::size_t i = 0; i < filter_.size(); ++i)
    data[i] = i < chirp_.size() ? times(data[i], chirp_[i]) : 0;
  transform_smooth(data);
  // Conjugates on both sides make the second transform an inverse.
  for (std::size_t i = 0; i < filter_.size(); ++i) data[i] = std::conj(times(data[i], filter_[i]));
  transform_smooth(data);
  for (std::size_t i = 0; i < chirp_.size(); ++i) data[i] = times(std::conj(data[i]), chirp_[i]);
}

void Fourier::transform_smooth(Complex* data) const {
  Complex* from = data;
  Complex* to = data + roots_.size();
  Index stride = 1;
  for (const Index radix : radices_) {
    pass(radix, stride, from, to);
    std::swap(from, to);
    stride *= radix;
  }
  if (from != data) std::copy_n(from, roots_.size(), data);
}

void Fourier::pass(Index radix, Index stride, const Complex* from, Complex* to) const {
  const Complex* roots = roots_.data();
  const Index gap = std::ssize(roots_) / radix;
  std::array<Complex, largest_radix> storage;
  Complex* sums = storage.data();
  for (Index start = 0; start < gap; start += stride) {
    for (Index i = 0; i < stride; ++i) {
      const Complex* x = from + start + i;
      if (radix == 4) {
        const Complex even = x[0] + x[2 * gap], odd = x[gap] + x[3 * gap];
        const Complex straight = x[0] - x[2 * gap], across = x[gap] - x[3 * gap];
        const Complex turned{across.imag(), -across.real()};
        sums[0] = even + odd;
        sums[1] = straight + turned;
        sums[2] = even - odd;
        sums[3] = straight - turned;
      }
      for (Index k = 0; radix != 4 && k < radix; ++k) {
        Complex sum = x[0];
        for (Index j = 1, power = k; j < radix; ++j, power += power + k < radix ? k : k - radix) {
          sum += times(x[j * gap], roots[power * gap]);
        }
        sums[k] = sum;
      }
      for (Index k = 0; k < radix; ++k) to[start * radix + k * stride + i] = times(sums[k], roots[start * k]);
    }
  }
}

}  // namespace tilefold
