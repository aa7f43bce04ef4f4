// Operators that move elements or blend neighbours, against a formula for each output element.
#include "support/oracle.hpp"

namespace tilefold::test::oracle {
namespace {

DataType type_of_any_width(Builder& net) {
  using enum DataType;
  return any_of<DataType>(net, {float32, float32, uint8, int16, int64});
}

Shape image_to_move(Builder& net) {
  return {net.between(1, 2), any_of<Index>(net, {1, 3, 9}), net.between(1, 6),
          any_of<Index>(net, {1, 4, 19})};
}

/// Makes `y` the output, or joins it to more channels so that its pixels lie apart. Returns what is expected.
Array output_in_any_place(Builder& net, const Name& y, const Array& expected) {
  if (net.between(0, 1) == 0) {
    net.output(y);
    return expected;
  }
  net.output(net.op("Concat", {y, net.op("Add", {y, y})}, {{"axis", 1}}));
  Shape shape = expected.shape;
  shape[1] *= 2;
  return tabulate(shape, [&](Shape at) {
    const double factor = at[1] < expected.shape[1] ? 1 : 2;
    at[1] %= expected.shape[1];
    return factor * expected[at];
  });
}

TEST(Movement, PadTakesEveryModeInEitherLayout) {
  for_each_seed(80, [](Builder& net) {
    const auto mode = any_of<std::string>(net, {"constant", "edge", "reflect", "wrap"});
    const DataType type = type_of_any_width(net);
    const Array x = random_integers(net, image_to_move(net), 0, 100);
    Shape pads(8);
    Shape shape = x.shape;
    for (std::size_t i = 0; i < pads.size(); ++i) {
      pads[i] = net.between(0, 3) <= static_cast<Index>(i % 4) - 1 ? net.between(0, 5) : 0;
      shape[i % 4] += pads[i];
    }
    const Name y = net.op(
        "Pad",
        {laid_out(net, x, net.between(0, 1) == 1, type), net.list(pads), net.constant(scalar_of(type, 7))},
        {{"mode", mode.c_str()}});
    const Array padded = tabulate(shape, [&](Shape at) {
      for (std::size_t axis = 0; axis < at.size(); ++axis) {
        const Index last = x.shape[axis] - 1;
        Index& i = at[axis];
        for (i -= pads[axis]; i < 0 || i > last;) {
          if (mode == "constant") return 7.0;
          if (mode == "edge" || last == 0)
            i = std::clamp<Index>(i, 0, last);
          else if (mode == "wrap")
            i += i < 0 ? last + 1 : -last - 1;
          else
            i = i < 0 ? -i : 2 * last - i;
        }
      }
      return x[at];
    });
    EXPECT_TRUE(gives(net, output_in_any_place(net, y, padded))) << mode;
  });
}

/// Resizes one axis, with coordinates that are `asymmetric`.
Array resized_along(const Array& x, std::size_t axis, Index size, bool linear) {
  Shape shape = x.shape;
  shape[axis] = size;
  return tabulate(shape, [&](Shape at) {
    const Index scaled = at[axis] * x.shape[axis];
    at[axis] = scaled / size;
    const double before = x[at];
    at[axis] = std::min(at[axis] + 1, x.shape[axis] - 1);
    return linear ? std::lerp(before, x[at], static_cast<double>(scaled % size) / static_cast<double>(size))
                  : before;
  });
}

TEST(Movement, ResizeTakesAnyAxesInEitherLayout) {
  for_each_seed(80, [](Builder& net) {
    const bool linear = net.between(0, 1) == 1;
    const DataType type = linear ? DataType::float32 : type_of_any_width(net);
    const Array x = random_integers(net, image_to_move(net), 0, 100);
    Array resized = x;
    for (std::size_t axis = 0; axis < 4; ++axis) {
      if (net.between(0, 3) >= static_cast<Index>(axis) + 1) continue;
      resized = resized_along(resized, axis, net.between(1, 2 * x.shape[axis]), linear);
    }
    const Name y =
        net.op("Resize", {laid_out(net, x, net.between(0, 1) == 1, type), "", "", net.list(resized.shape)},
               {{"mode", linear ? "linear" : "nearest"},
                {"coordinate_transformation_mode", "asymmetric"},
                {"nearest_mode", "floor"}});
    EXPECT_TRUE(gives(net, output_in_any_place(net, y, resized), 1e-6));
  });
}

TEST(Movement, GathersTakeIndicesFromEitherEnd) {
  for_each_seed(40, [](Builder& net) {
    const Array x = random_integers(net, any_of<Shape>(net, {{3, 4, 5}, {2, 9, 1}, {1, 2, 4200}}), 0, 100);
    const auto axis = static_cast<std::size_t>(net.between(0, 2));
    const bool by_elements = net.between(0, 1) == 1;
    const Index size = x.shape[axis];
    Shape shape = x.shape;
    shape[axis] = net.between(2, 4);
    const Array indices = random_integers(net, by_elements ? shape : Shape{shape[axis]}, -size, size - 1);
    const Name data = laid_out(net, x, false, type_of_any_width(net));
    const auto index_type = any_of<DataType>(net, {DataType::int32, DataType::int64});
    net.output(net.op(by_elements ? "GatherElements" : "Gather",
                      {data, laid_out(net, indices, false, index_type)}, {{"axis", static_cast<int>(axis)}}));
    EXPECT_TRUE(gives(net, tabulate(shape, [&](Shape at) {
                        at[axis] =
                            (static_cast<Index>(indices[by_elements ? at : Shape{at[axis]}]) + size) % size;
                        return x[at];
                      })));
  });
}

TEST(Movement, GatherNdTakesBatchesAndSlices) {
  for_each_seed(12, [](Builder& net) {
    const Array x = random_integers(net, {3, 4, 4, any_of<Index>(net, {1, 4, 5})}, 0, 100);
    const Array indices = random_integers(net, {3, 7, 2}, -4, 3);
    const Name data = laid_out(net, x, false, type_of_any_width(net));
    net.output(
        net.op("GatherND", {data, laid_out(net, indices, false, DataType::int64)}, {{"batch_dims", 1}}));
    EXPECT_TRUE(gives(net, tabulate({3, 7, x.shape[3]}, [&](const Shape& at) {
                        const auto coordinate = [&](Index i) {
                          return (static_cast<Index>(indices[{at[0], at[1], i}]) + 4) % 4;
                        };
                        return x[{at[0], coordinate(0), coordinate(1), at[2]}];
                      })));
  });
}

TEST(Movement, ABadIndexIsReportedFromAnyThread) {
  Builder net(21);
  Array indices({2, 40000});
  indices.values.back() = 3;
  net.output(net.op("GatherElements",
                    {net.random_input({2, 3}), laid_out(net, indices, false, DataType::int64)},
                    {{"axis", 1}}));
  Session session = checked(checked(net.model().plan({.threads = 3})).session());
  const auto result = session.run(net.samples());
  ASSERT_FALSE(result);
  EXPECT_TRUE(says(result.error(), {"index 3 is out of range"}));
}

TEST(Movement, ScatteredRowsKeepTheirDigitsHoweverManyMeet) {
  for (const Index rows : {1, 400}) {
    Builder net(21);
    const Array places = random_integers(net, {2000, 1}, 0, rows - 1);
    const Array terms({2000, 17}, 0.1F);
    Array totals({rows, 17}, 1);
    net.output(net.op("ScatterND",
                      {laid_out(net, totals, false), laid_out(net, places, false, DataType::int64),
                       laid_out(net, terms, false)},
                      {{"reduction", "add"}}));
    for_each_place(terms.shape,
                   [&](const Shape& at) { totals[{static_cast<Index>(places[at]), at[1]}] += terms[at]; });
    EXPECT_TRUE(gives(net, totals, 1e-6));
  }
}

}  // namespace
}  // namespace tilefold::test::oracle
