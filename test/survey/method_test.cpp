// Intervals, the schedule, and the sizes of cases.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "survey/sizes.hpp"
#include "survey/statistics.hpp"
#include "survey/timing.hpp"
#include "workloads/ceilings.hpp"
#include "workloads/networks.hpp"
#include "workloads/products.hpp"

namespace tilefold::bench {
namespace {

TEST(SurveyIntervals, AreThoseOfTheSignTest) {
  std::vector<double> samples;
  for (int value = 20; value > 0; --value) samples.push_back(value);
  const Estimate twenty = estimate(samples);
  EXPECT_EQ(twenty.median, 10.5);
  EXPECT_EQ(twenty.low, 4);
  EXPECT_EQ(twenty.high, 17);
  EXPECT_NEAR(*confidence(20), 1 - 2 * (1 + 20 + 190 + 1140) / 1048576.0, 1e-9);

  const Estimate three = estimate({5, 1, 2});
  EXPECT_EQ(three.median, 2);
  EXPECT_EQ(three.low, 1);
  EXPECT_EQ(three.high, 5);
  EXPECT_NEAR(*confidence(3), 0.75, 1e-9);
  EXPECT_FALSE(confidence(1));
  for (std::size_t count = 8; count < 100; ++count) EXPECT_GE(*confidence(count), 0.99) << count;
}

TEST(SurveyIntervals, CoverTheMedianOfASkewedDistributionAsOftenAsStated) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> times(0, 1);  // whose median is 1
  constexpr int trials = 4000;
  double covered = 0;
  for (int trial = 0; trial < trials; ++trial) {
    std::vector<double> samples(12);
    for (double& sample : samples) sample = times(random);
    const Estimate interval = estimate(samples);
    covered += interval.low <= 1 && 1 <= interval.high;
  }
  EXPECT_NEAR(covered / trials, *confidence(12), 0.005);
}

TEST(SurveySchedule, TakesItsTimeOnFastAndSlowMachines) {
  constexpr double slices = 500;
  for (const double preparation : {0.0, 2.0, 10.0, 30.0, 100.0}) {
    Schedule schedule(300, slices);
    double elapsed = 0;
    int passes = 0;
    do {
      elapsed += preparation + slices * schedule.slice();
      ++passes;
    } while (schedule.end_pass(elapsed));
    EXPECT_NEAR(elapsed, 300, 10 + preparation / 2) << preparation;
    if (preparation <= 10) {
      EXPECT_NEAR(passes, Schedule::wanted_passes, 1) << preparation;
    }
  }
}

TEST(SurveySizes, ShrinkOnlyForSlowMachines) {
  const double fast = flop_limit(100e9, false);
  EXPECT_EQ(shrunk(gemm_shapes, fast).size(), std::size(gemm_shapes));
  EXPECT_EQ(shrunk(GemmShape{1024, 1024, 1024}, fast).m, 1024);
  for (const ConvShape& shape : typical_layers())
    EXPECT_EQ(layer_name(shrunk(shape, fast)), layer_name(shape));

  for (const double peak : {0.0, 0.3e9, 8e9}) {
    const double limit = flop_limit(peak, false);
    for (const GemmShape shape : shrunk(gemm_shapes, limit)) EXPECT_LE(flops_of(shape), limit);
    EXPECT_EQ(shrunk(GemmShape{128, 1536, 512}, limit).k % Matrices::weights_per_scale, 0);
    for (const ConvShape& shape : shrunk(typical_layers(), limit)) {
      EXPECT_LE(shape.flops(), std::max(limit, 1e6));
      EXPECT_TRUE(shape.groups == 1 ||
                  (shape.groups == shape.in_channels && shape.groups == shape.out_channels));
    }
  }
}

std::string distinct_levels(const Cpu& cpu, int threads, Index most_bytes) {
  std::string names;
  for (const MemoryLevel& level : memory_levels(cpu, threads, most_bytes)) {
    EXPECT_LE(level.bytes * threads, most_bytes);
    if (level.distinct) names += std::string(level.name) + ' ';
  }
  return names;
}

TEST(SurveySizes, OnlyLevelsThatCanBeToldApartAreMeasured) {
  Cpu board;  // four cores share an L2, which is the last level
  board.l2.bytes = 128 << 10;
  board.l3.bytes = board.whole_l2_bytes = 512 << 10;
  EXPECT_EQ(distinct_levels(board, 1, 100 << 20), "L1 L2 memory ");
  EXPECT_EQ(distinct_levels(board, 4, 32 << 20), "L1 L2 memory ");

  Cpu server;
  server.l2.bytes = server.whole_l2_bytes = 1 << 20;
  server.l3.bytes = 32 << 20;
  EXPECT_EQ(distinct_levels(server, 2, 1 << 30), "L1 L2 L3 memory ");
  EXPECT_EQ(distinct_levels(server, 32, 1 << 30), "L1 L2 memory ");
  EXPECT_EQ(distinct_levels(server, 2, 32 << 20), "L1 L2 L3 ");
}

}  // namespace
}  // namespace tilefold::bench
