#include "commands/noise_probe.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "input/elements.hpp"

namespace tilefold::cli {

Tensor with_more_noise(const Tensor& picture, const Tensor& neighbour, double deviation,
                       std::mt19937& random) {
  std::vector<double> values = to_doubles(picture);
  std::vector<double> noise = to_doubles(neighbour);
  double squares = 0;
  for (std::size_t i = 0; i < noise.size(); ++i) {
    // The difference holds the noise of both frames. What is far larger than noise is motion.
    const double sample = (noise[i] - values[i]) / std::numbers::sqrt2;
    noise[i] = std::abs(sample) <= 4 * deviation ? sample : 0;
    squares += noise[i] * noise[i];
  }
  const double found = std::sqrt(squares / static_cast<double>(noise.size()));
  const bool is_enough = found > deviation / 2;
  std::normal_distribution<double> white(0, deviation);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] += is_enough ? noise[i] * std::min(1.0, deviation / found) : white(random);
  return from_doubles(picture.type(), picture.shape(), values);
}

}  // namespace tilefold::cli
