// TopK and NonMaxSuppression, against a full sort.
#include "support/oracle.hpp"

namespace tilefold::test::oracle {
namespace {

/// Positions from the best to the worst. NaN is the largest, and ties go to the earlier.
Shape ranking_of(const Numbers& line, bool largest) {
  Shape order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](Index first, Index second) {
    const double low = line[static_cast<std::size_t>(largest ? second : first)];
    const double high = line[static_cast<std::size_t>(largest ? first : second)];
    if (low == high || (std::isnan(low) && std::isnan(high))) return first < second;
    return low < high || std::isnan(high);
  });
  return order;
}

TEST(Selections, TopKIsTheStartOfAStableSort) {
  for_each_seed(60, [](Builder& net) {
    const auto length = any_of<Index>(net, {1, 7, 100, 129, 1500});
    const Index count = std::min(any_of<Index>(net, {0, 1, 4, 64, 65, 300, length}), length);
    const auto inner = any_of<Index>(net, {1, 3});
    const bool largest = net.between(0, 1) == 1;
    const auto type =
        any_of<DataType>(net, {DataType::float32, DataType::float32, DataType::float16, DataType::int64});
    Array x = random_integers(net, {length, inner}, -200, 200);
    if (is_floating(type)) sprinkle(net, x, {NAN, HUGE_VAL, -HUGE_VAL, -0.0});
    net.node("TopK", {laid_out(net, x, false, type), net.list({count})}, {"values", "positions"},
             {{"axis", 0}, {"largest", largest ? 1 : 0}});
    net.output("positions");

    Array expected({count, inner});
    for (Index line = 0; line < inner; ++line) {
      const Shape order =
          ranking_of(tabulate({length}, [&](const Shape& at) { return x[{at[0], line}]; }).values, largest);
      for (Index i = 0; i < count; ++i)
        expected[{i, line}] = static_cast<double>(order[static_cast<std::size_t>(i)]);
    }
    EXPECT_TRUE(gives(net, expected));
  });
}

/// Boxes are a centre and a size.
double overlap_of(const double* a, const double* b) {
  double shared = 1;
  for (const int axis : {0, 1}) {
    const double begin = std::max(a[axis] - a[axis + 2] / 2, b[axis] - b[axis + 2] / 2);
    const double end = std::min(a[axis] + a[axis + 2] / 2, b[axis] + b[axis + 2] / 2);
    shared *= std::max(end - begin, 0.0);
  }
  return shared / (a[2] * a[3] + b[2] * b[3] - shared);
}

TEST(Selections, SuppressionKeepsWhatComparingEveryPairWould) {
  for_each_seed(30, [](Builder& net) {
    const auto count = any_of<Index>(net, {1, 40, 700});
    const auto most = any_of<Index>(net, {0, 3, 30, 1000});
    const auto limit = any_of<double>(net, {0, 0.25, 0.5});
    const std::optional<double> least = net.between(0, 1) == 1 ? std::optional(20.0) : std::nullopt;
    // Where boxes are crowded, the best few do not fill the result.
    const auto extent = any_of<Index>(net, {10, 200});
    const auto sign = any_of<Index>(net, {1, 1, 1, -1});
    Array boxes = tabulate({1, count, 4}, [&](const Shape& at) {
      if (at[2] < 2) return static_cast<double>(net.between(0, at[2] == 0 ? 10 : extent));
      return static_cast<double>(at[1] % 37 == 5 ? 90 : sign * net.between(0, 12));
    });
    if (net.between(0, 2) == 0) sprinkle(net, boxes, {NAN, HUGE_VAL, -HUGE_VAL});
    Array scores = random_integers(net, {1, 2, count}, -50, 200);
    sprinkle(net, scores, {NAN, HUGE_VAL, -HUGE_VAL});
    Names inputs{laid_out(net, boxes, false), laid_out(net, scores, false), net.list({most}),
                 net.scalar(static_cast<float>(limit))};
    if (least) inputs.push_back(net.scalar(static_cast<float>(*least)));
    net.output(net.op("NonMaxSuppression", inputs, {{"center_point_box", 1}}));

    Array expected({0, 3});
    for (const Index label : {0, 1}) {
      std::vector<const double*> kept;
      const auto own = scores.values.begin() + label * count;
      for (const Index i : ranking_of({own, own + count}, true)) {
        const double* box = boxes.values.data() + 4 * i;
        if (std::ssize(kept) == most || std::isnan(own[i]) || (least && own[i] <= *least)) continue;
        if (std::ranges::any_of(kept, [&](const double* other) { return overlap_of(box, other) > limit; }))
          continue;
        kept.push_back(box);
        expected.values.insert(expected.values.end(),
                               {0, static_cast<double>(label), static_cast<double>(i)});
        ++expected.shape[0];
      }
    }
    EXPECT_TRUE(gives(net, expected));
  });
}

}  // namespace
}  // namespace tilefold::test::oracle
