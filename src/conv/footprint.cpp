#include "conv/footprint.hpp"

#include <algorithm>

#include "core/memory_account.hpp"

namespace tilefold {

AxisFootprint AxisFootprint::tabulated(Index inputs, Index outputs, FunctionRef<Range(Index)> reads) {
  require_room(outputs, sizeof(Range));
  std::vector<Range> table(static_cast<std::size_t>(outputs));
  Index end = 0;
  for (Index output = 0; output < outputs; ++output) {
    const Range own = reads(output);
    if (own.size() > 0) end = std::max(end, own.end);
    table[output] = {own.size() > 0 ? own.begin : inputs, end};
  }
  for (Index output = outputs - 1; output > 0; --output)
    table[output - 1].begin = std::min(table[output - 1].begin, table[output].begin);
  return {inputs, outputs, {}, std::make_shared<const std::vector<Range>>(std::move(table))};
}

Range AxisFootprint::look_up(Range range) const {
  const Index begin = (*table)[range.begin].begin;
  return {begin, std::max(begin, (*table)[std::min(range.end, outputs) - 1].end)};
}

Range AxisFootprint::readers(Range range) const {
  if (table) {
    return {std::ranges::upper_bound(*table, range.begin, {}, &Range::end) - table->begin(),
            std::ranges::lower_bound(*table, range.end, {}, &Range::begin) - table->begin()};
  }
  const Index below = range.begin + window.pad_begin - window.span();
  const Index above = range.end + window.pad_begin;
  return {below < 0 ? 0 : below / window.stride + 1,
          above > 0 ? std::min(ceil_div(above, window.stride), outputs) : 0};
}

}  // namespace tilefold
