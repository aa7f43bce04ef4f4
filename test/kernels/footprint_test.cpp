// Footprints against a list of every input that each output reads.
#include "conv/footprint.hpp"

#include <vector>

#include "kernels/cases.hpp"

namespace tilefold::test {
namespace {

/// `spans` has each output's first input to its last, within the image. With `tight`, nothing else may count.
void check_footprint(const AxisFootprint& axis, const std::vector<Range>& spans, bool tight) {
  for (Index output = 0; output < axis.outputs; ++output) {
    for (Index input = 0; input < axis.inputs; ++input) {
      const auto holds = [](Range range, Index at) { return at >= range.begin && at < range.end; };
      const bool is_read = holds(spans[output], input);
      if (!is_read && !tight) continue;
      EXPECT_EQ(holds(axis.reads({output, output + 1}), input), is_read) << output << " reads " << input;
      EXPECT_EQ(holds(axis.readers({input, input + 1}), output), is_read) << output << " reads " << input;
      EXPECT_TRUE(!is_read || (holds(axis.reads({0, output + 1}), input) &&
                               holds(axis.reads({output, axis.outputs}), input)));
    }
  }
}

TEST(Footprints, FollowAWindow) {
  for_each_case(100, [](Random& random) {
    const Window window{random.between(1, 4), random.between(1, 4), random.between(1, 3),
                        random.between(0, 9), random.between(0, 9)};
    const Index inputs = window.span() + random.between(0, 9);
    std::vector<Range> spans;
    for (Index first = -window.pad_begin; first + window.span() <= inputs + window.pad_end;
         first += window.stride)
      spans.push_back({first, first + window.span()});
    check_footprint({inputs, std::ssize(spans), window}, spans, true);
  });
}

TEST(Footprints, CoverAnyTableAndFitOneThatNeverTurnsBack) {
  for_each_case(100, [](Random& random) {
    const bool in_order = random.chance();
    const Index inputs = 30;
    std::vector<Range> spans;
    for (Index first = 0; std::ssize(spans) < 12;) {
      first = in_order ? first + random.between(0, 2) : random.between(0, inputs - 3);
      spans.push_back({first, first + (in_order ? 2 : random.between(0, 3))});
    }
    check_footprint(AxisFootprint::tabulated(inputs, 12, [&](Index output) { return spans[output]; }), spans,
                    in_order);
  });
}

}  // namespace
}  // namespace tilefold::test
