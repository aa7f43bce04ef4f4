#include <cmath>

#include <tilefold/cpu.hpp>

#include "decoders.hpp"
#include "support/allocations.hpp"

namespace tilefold::test {
namespace {

using enum CacheKind;

/// They end within a tile, on its edge and just past it, and the last reach a third tile.
const std::vector<Index> pieces{5, 1, 121, 1, 1, 2, 130, 1, 1};
constexpr Index text_length = 263;

Session session_of(const Decoder& decoder, Options options = {}) {
  if (options.context == 0) options.context = 300;
  options.shapes[checked(decoder.load({})).inputs()[0].name] =
      Shape{decoder.bindings().state[0].shape[0], 1, decoder.model().inputs()[0].shape[2]};
  return checked(checked(decoder.model().plan(options)).session());
}

/// Runs the text's next positions.
Tensor feed(Session& session, const Tensor& text, Index count) {
  const Index first = session.positions();
  const std::span<const Tensor> outputs = checked(session.run(positions_of(text, first, first + count)));
  EXPECT_EQ(outputs.size(), 1U);
  EXPECT_EQ(session.positions(), first + count);
  return positions_of(outputs[0], 0, count);
}

void expect_pieces_agree(const DecoderShape& shape, const Options& options, bool in_place,
                         double tolerance = 2e-5) {
  Decoder decoder(shape);
  const Tensor text = decoder.text(text_length);
  const Tensor expected = decoder.expected(text);
  Session session = session_of(decoder, options);
  EXPECT_EQ(session.plan().caches_in_place(), in_place);
  for (const Index count : pieces) {
    const Index first = session.positions();
    EXPECT_TRUE(agree(feed(session, text, count), positions_of(expected, first, first + count), tolerance))
        << count << " after " << first;
  }
}

TEST(Caches, EveryFormLiesInPlaceAndGivesTheWholeTextsResults) {
  for (const CacheKind kind : {group_query, packed_group_query, standard, concat}) {
    SCOPED_TRACE(static_cast<int>(kind));
    expect_pieces_agree({kind}, {}, true);
    expect_pieces_agree({.kind = kind, .batch = 2, .heads = 3, .shared_heads = 3, .features = 8, .window = 7},
                        {}, true);
    expect_pieces_agree({.kind = kind, .heads = 2, .shared_heads = 1, .window = 140, .has_extras = true}, {},
                        true);
  }
}

TEST(Caches, EveryIsaTakesBothPrecisionsAndOddHeads) {
  for (const std::string& isa : checked(cpu_info()).available) {
    for (const auto& [heads, features] : {std::pair<Index, Index>{5, 64}, {1, 72}, {26, 4}}) {
      SCOPED_TRACE(isa + " with heads of " + std::to_string(features));
      const DecoderShape shape{.heads = heads, .shared_heads = 1, .features = features};
      expect_pieces_agree(shape, {.isa = isa}, true);
      expect_pieces_agree(shape, {.isa = isa, .cache = CachePrecision::float16}, true, 4e-3);
    }
  }
}

TEST(Caches, AFloat16CacheTakesHalfTheMemory) {
  const Decoder decoder({});
  const auto bytes = [&](CachePrecision cache, Index context) {
    return checked(decoder.model().plan({.context = context, .cache = cache})).memory().arena;
  };
  const auto growth = [&](CachePrecision cache) { return bytes(cache, 390) - bytes(cache, 100); };
  EXPECT_GT(growth(CachePrecision::float16), 0U);
  EXPECT_EQ(growth(CachePrecision::automatic), 2 * growth(CachePrecision::float16));
}

TEST(Caches, AFloat16ModelKeepsItsCachesInPlace) {
  expect_pieces_agree({.kind = concat, .cache_type = DataType::float16}, {}, true, 1e-2);
}

TEST(Caches, PositionsMayBeCountedFromTheirLength) {
  for (const int window : {-1, 7})
    expect_pieces_agree({.kind = concat, .window = window, .quirk = Quirk::positions_from_shape}, {}, true);
}

TEST(Caches, ASlidingOneOfGroupQueryAttentionGrowsInstead) {
  Decoder sliding({.window = 7, .quirk = Quirk::slides});
  const Decoder growing({.window = 7});  // with the same weights
  const Tensor text = sliding.text(20);
  Session session = session_of(sliding);
  EXPECT_TRUE(session.plan().caches_in_place());
  feed(session, text, 12);
  EXPECT_TRUE(agree(feed(session, text, 8), positions_of(growing.expected(text), 12, 20)));
}

TEST(Caches, OneThatHasDroppedPositionsCannotBeRewound) {
  Decoder decoder({.kind = concat, .window = 7, .quirk = Quirk::slides});
  const Tensor text = decoder.text(20);
  Session session = session_of(decoder);
  feed(session, text, 12);
  EXPECT_TRUE(says(session.rewind(4).error(), {"does not keep every position"}));
  EXPECT_TRUE(agree(feed(session, text, 8), positions_of(decoder.expected(text), 12, 20)));
}

TEST(Caches, CountAgainstTheMemoryLimit) {
  Decoder decoder({});
  const Tensor text = decoder.text(60);
  const Tensor expected = decoder.expected(text);
  int answers = 0, named = 0;
  for (std::size_t limit = 300'000; limit < 1'200'000; limit += 10'000) {
    LoadOptions options = decoder.bindings();
    options.limits.memory = limit;
    const auto plan = checked(decoder.load(options)).plan({.threads = 1, .context = 300});
    auto session = plan ? plan->session() : Failure{plan.error(), plan.code()};
    if (!session) {
      EXPECT_EQ(session.code(), ErrorCode::out_of_memory);
      named += says(session.error(), {"for a session's state", "would fit"}) ? 1 : 0;
      continue;
    }
    for (const Index count : {1, 9, 20, 30}) {
      const Index first = session->positions();
      const auto outputs = session->run(positions_of(text, first, first + count));
      EXPECT_TRUE(outputs || outputs.code() == ErrorCode::out_of_memory) << outputs.error();
      if (!outputs) continue;
      EXPECT_TRUE(agree(outputs->front(), positions_of(expected, first, first + count), 2e-5));
      ++answers;
    }
  }
  EXPECT_GT(answers, 0);
  EXPECT_GT(named, 0);
}

TEST(Caches, AModelThatNeedsTheirLengthIsStillRight) {
  for (const Quirk quirk : {Quirk::distance_bias, Quirk::cache_read_again}) {
    SCOPED_TRACE(static_cast<int>(quirk));
    expect_pieces_agree({.kind = concat, .batch = 2, .quirk = quirk}, {}, false);
  }
  expect_pieces_agree({}, {.optimize = false}, false);
  EXPECT_FALSE(
      session_of(Decoder({.kind = concat, .quirk = Quirk::scale_from_length})).plan().caches_in_place());

  Decoder ahead({.kind = concat, .quirk = Quirk::sees_ahead});
  const Tensor text = ahead.text(6);
  Session session = session_of(ahead);
  EXPECT_FALSE(session.plan().caches_in_place());
  EXPECT_TRUE(agree(feed(session, text, 6), ahead.expected(text)));
}

// With no past of its own, Attention puts its query at position 0, and so it sees only the first two keys.
TEST(Caches, AWindowToTheRightIsKept) {
  Builder net(25);
  const Name x = net.input(floats({1, 1, 1, 1}, {0}));
  LoadOptions options;
  Names operands{net.op("Mul", {x, net.scalar(0)})};
  for (int side = 0; side < 2; ++side) {
    const Name past = net.input(floats({1, 1, 0, 1}, {}), {1, 1, -1, 1});
    operands.push_back(net.op("Concat", {past, x}, {{"axis", 2}}));
    options.state.push_back({past, operands.back(), 2});
  }
  for (const Name& name :
       {net.op("Attention", operands, {{"right_window_size", 1}}), operands[1], operands[2]})
    net.output(name);
  const std::string file = net.file();
  const Model model = checked(Model::load_from_memory(std::as_bytes(std::span(file)), options));
  Session session = checked(checked(model.plan()).session());
  for (const float value : {2.0F, 4.0F}) checked(session.run(floats({1, 1, 1, 1}, {value})));
  EXPECT_TRUE(agree(checked(session.run(floats({1, 1, 1, 1}, {60})))[0], floats({1, 1, 1, 1}, {3})));
}

TEST(Caches, ThreadsChangeNoBit) {
  Decoder decoder({.heads = 6, .features = 64});
  const Tensor text = decoder.text(text_length);
  for (const CachePrecision cache : {CachePrecision::float32, CachePrecision::float16}) {
    Session one = session_of(decoder, {.threads = 1, .cache = cache});
    Session three = session_of(decoder, {.threads = 3, .cache = cache});
    for (const Index count : pieces) EXPECT_TRUE(agree(feed(three, text, count), feed(one, text, count), 0));
  }
}

TEST(Caches, GrowWithNoAllocation) {
  for (const CacheKind kind : {packed_group_query, standard, concat}) {
    Decoder decoder({kind});
    const Tensor token = decoder.text(1);
    Session session = session_of(decoder, {.threads = 2});
    checked(session.run(token));
    const std::size_t before = allocation_count();
    for (int step = 0; step < 270; ++step) ASSERT_TRUE(session.run(token));
    EXPECT_EQ(allocation_count(), before);
    EXPECT_EQ(session.positions(), 271);
  }
}

TEST(Caches, RewindAndResetForgetLaterPositions) {
  for (const bool in_place : {true, false}) {
    Decoder decoder({.batch = 2});
    const Tensor text = decoder.text(140);
    const Tensor expected = decoder.expected(text);
    const Tensor poison = floats({2, 20, 64}, std::vector<float>(2560, NAN));
    Session session = session_of(decoder, {.optimize = in_place});
    feed(session, text, 120);
    checked(session.run(poison));
    EXPECT_TRUE(says(session.rewind(141).error(), {"141", "140"}));
    EXPECT_TRUE(says(session.rewind(-1).error(), {"-1"}));
    ASSERT_TRUE(session.rewind(100));
    EXPECT_TRUE(agree(feed(session, text, 1), positions_of(expected, 100, 101)));
    EXPECT_TRUE(agree(feed(session, text, 30), positions_of(expected, 101, 131)));
    session.reset_state();
    EXPECT_TRUE(agree(feed(session, text, 3), positions_of(expected, 0, 3)));
  }
}

TEST(Caches, ARunThatFailsChangesNothing) {
  for (const bool in_place : {true, false}) {
    Decoder decoder({});
    const Tensor text = decoder.text(10);
    Session session = session_of(decoder, {.optimize = in_place, .context = 10});
    feed(session, text, 7);
    const auto refused = session.run(decoder.text(4));
    EXPECT_EQ(refused.code(), ErrorCode::over_limit);
    EXPECT_TRUE(says(refused.error(), {"context", "10 positions", "holds 7", "4 more"}));
    session.cancel();
    EXPECT_EQ(session.run(decoder.text(1)).code(), ErrorCode::cancelled);
    session.resume();
    EXPECT_TRUE(agree(feed(session, text, 3), positions_of(decoder.expected(text), 7, 10)));
  }
}

TEST(Caches, OneRunMayFillTheContext) {
  for (const CacheKind kind : {group_query, standard, concat}) {
    for (const Index context : {1, 2, 9}) {
      Decoder decoder({kind});
      const Tensor text = decoder.text(context);
      Session session = session_of(decoder, {.context = context});
      EXPECT_TRUE(agree(feed(session, text, context), decoder.expected(text)));
    }
  }
}

TEST(Caches, APositionPastTheRotaryTableFails) {
  Decoder decoder({});
  Session session = session_of(decoder, {.context = 2 * Decoder::longest});
  checked(session.run(decoder.text(Decoder::longest)));
  EXPECT_TRUE(says(session.run(decoder.text(1)).error(), {"position 400", "out of range"}));
  EXPECT_EQ(session.positions(), Decoder::longest);
}

TEST(Caches, SessionsOfOnePlanHaveTheirOwn) {
  Decoder decoder({});
  const Tensor first = decoder.text(4), second = decoder.text(4);
  Session one = session_of(decoder);
  Session other = checked(one.plan().session());
  feed(one, first, 3);
  feed(other, second, 2);
  EXPECT_TRUE(agree(feed(one, first, 1), positions_of(decoder.expected(first), 3, 4)));
  EXPECT_TRUE(agree(feed(other, second, 2), positions_of(decoder.expected(second), 2, 4)));
}

TEST(LastPosition, SparesTheLastProductTheOthers) {
  Decoder decoder({});
  LoadOptions options = decoder.bindings();
  options.last_position = {decoder.output()};
  const Tensor text = decoder.text(9);
  Session session = checked(checked(checked(decoder.load(options)).plan()).session());
  EXPECT_TRUE(agree(checked(session.run(text))[0], positions_of(decoder.expected(text), 8, 9)));
  const LayerInfo last = session.plan().layers().back();
  EXPECT_TRUE(says(last.op, {"MatMul"}));
  EXPECT_EQ(last.output_shape, (Shape{1, 1, 64}));

  options.last_position = {"scores"};
  EXPECT_TRUE(says(decoder.load(options).error(), {"no output", "scores"}));
}

}  // namespace
}  // namespace tilefold::test
