#include "ops/attention/cache_engine.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "gemm/copy.hpp"
#include "gemm/panels.hpp"
#include "ops/attention/rotate_row.hpp"
#include "ops/attention/scores.hpp"
#include "ops/environment.hpp"

namespace tilefold {
namespace {

/// A step's scores stay in L1 beside a panel of the cache.
constexpr Index rows_in_step = 24;
/// Enough to repay expanding a tile, and few enough to give each thread several tasks.
constexpr Index steps_in_task = 4;
/// With more, expanding each element once is faster than doing so in the kernel.
constexpr Index most_rows_on_halves = 8;

std::byte* bytes_of(float* numbers) { return reinterpret_cast<std::byte*>(numbers); }

/// By one panel. If that holds halves, `block.b` points at those, and there is no residual.
void multiply_panel(const KernelTable& kernels, const auto& data, const GemmBlock& block) {
  if (!data.is_half) return multiply_on_this_core(kernels.gemm[0], block);
  kernels.multiply_half_panel({block.a,
                               block.a_stride,
                               block.k,
                               reinterpret_cast<const Half*>(block.b),
                               {block.c, block.c_stride, block.m, block.n},
                               data.ahead});
}

}  // namespace

CacheEngine::CacheEngine(OpContext& op, CachedAttentionParameters layer, Operands operands)
    : layer_(std::move(layer)),
      operands_(std::move(operands)),
      count_(layer_.keys[2]),
      group_(layer_.heads / layer_.keys[1]),
      lines_(layer_.keys[0] * layer_.keys[1]),
      rows_(lines_ * count_ * group_),
      depth_(layer_.keys[3]),
      width_(layer_.values[3]),
      head_size_(layer_.format.head_size(depth_, width_)),
      most_parts_(count_ == 1 ? ceil_div(layer_.format.context, layer_.format.tile) : 1),
      step_(std::max<Index>(rows_in_step / group_, 1)),
      reads_halves_(count_ == 1 && group_ <= most_rows_on_halves &&
                    op.environment().backend().kernels->multiply_half_panel != nullptr &&
                    width_ % op.environment().backend().kernels->gemm[0].tile.nr == 0),
      queries_(op, checked_product({rows_, depth_})),
      sums_(op, checked_product({most_parts_, rows_, width_})),
      peaks_(op, most_parts_ * rows_),
      totals_(op, most_parts_ * rows_),
      expanded_(op, head_size_),
      scores_(op, checked_product({step_, group_, layer_.format.tile})),
      spare_(op, 2 * std::max({step_ * group_, depth_, width_, most_parts_ + 1})) {
  if (op.has_input(cached_input::cosines)) {
    table_rows_ = op.input(cached_input::cosines).shape[0];
    pairs_ = op.input(cached_input::cosines).shape[1];
  }
  if (op.has_input(cached_input::position_ids)) id_strides_ = op.input(cached_input::position_ids).strides;
}

void CacheEngine::run(const RunContext& run) const {
  const auto past = static_cast<Index>(*run.input<std::int64_t>(cached_input::position));
  for (Index index = 0; pairs_ > 0 && index < layer_.keys[0] * count_; ++index) {
    const std::int64_t position = rotary_position(run, past, index / count_, index % count_);
    require(position >= 0 && position < table_rows_, "position ", position, " is out of range for ",
            table_rows_, " rows");
  }
  const Range all{0, count_};
  const auto features = static_cast<double>(depth_ + width_);
  run.workers.parallel_for(lines_, static_cast<double>(count_ * (group_ + 2)) * features / 2,
                           [&](Range lines, int worker) {
                             for (Index line = lines.begin; line < lines.end; ++line)
                               append({run, worker, past, line, all});
                           });

  const Index tile = layer_.format.tile;
  const Range tiles = visible_keys(past, all).blocks(tile);
  const double cycles_per_key = features / static_cast<double>(run.kernels.lanes);
  if (count_ == 1) {
    // In the order of the store. A lone position waits on memory, as long as eight rows would compute.
    run.workers.parallel_for(tiles.size() * lines_, 4 * cycles_per_key * static_cast<double>(tile),
                             [&](Range share, int worker) {
                               for (Index index = share.begin; index < share.end; ++index) {
                                 const Index part = index / lines_;
                                 attend({run, worker, past, index % lines_, all},
                                        Range{part, part + 1}.shifted(tiles.begin), part);
                               }
                             });
    for (Index line = 0; line < lines_; ++line) join({run, 0, past, line, all}, tiles.size());
    return;
  }
  const Index block = even_block(count_, step_ * steps_in_task, step_);
  const Index blocks = ceil_div(count_, block);
  const double cycles =
      static_cast<double>(block * group_) * static_cast<double>(tiles.size() * tile) * cycles_per_key / 2;
  run.workers.parallel_for(lines_ * blocks, cycles, [&](Range share, int worker) {
    for (Index index = share.begin; index < share.end; ++index) {
      const Task task{run, worker, past, index / blocks,
                      Range{index % blocks, index % blocks + 1}.scaled(block).clamped(count_)};
      attend(task, visible_keys(past, task.positions).blocks(tile), 0);
      join(task, 1);
    }
  });
}

/// As in GroupQueryAttention, a first prompt counts on from its first id.
std::int64_t CacheEngine::rotary_position(const RunContext& run, Index past, Index batch,
                                          Index position) const {
  if (id_strides_.empty()) return past + position;
  const std::int64_t* ids = run.input<std::int64_t>(cached_input::position_ids);
  return past == 0 ? std::min<std::int64_t>(ids[0], table_rows_) + position
                   : ids[batch * id_strides_[0] + position * id_strides_[1]];
}

/// Queries and keys are normalised and rotated on the way.
void CacheEngine::read_row(const Task& task, std::size_t input, Index head, Index position,
                           float* row) const {
  const RunContext& run = task.run;
  const View& view = input == cached_input::queries ? operands_.queries
                     : input == cached_input::keys  ? operands_.keys
                                                    : operands_.values;
  const Index batch = task.line / layer_.keys[1];
  const float* from = run.input(input) + view.offset + batch * view.strides[0] + head * view.strides[1] +
                      position * view.strides[2];
  for (Index i = 0, count = view.shape[3], stride = view.strides[3]; i < count; ++i)
    row[i] = from[i * stride];
  if (input == cached_input::values) return;
  if (const float* gain = run.input(cached_input::query_gain + input))
    run.kernels.normalize({false, layer_.epsilons[input], gain}, row, row, depth_);
  if (pairs_ == 0) return;
  const Index entry = static_cast<Index>(rotary_position(run, task.past, batch, position)) * pairs_;
  rotate_row(run.input(cached_input::cosines) + entry, run.input(cached_input::sines) + entry, pairs_,
             layer_.interleaved, row);
}

/// `row` is followed by room for as many halves.
void CacheEngine::store_row(const KernelTable& kernels, float* row, Index count, std::byte* first,
                            Index stride) const {
  const auto scatter = [&]<class T>(const T* from) {
    for (Index i = 0; i < count; ++i) reinterpret_cast<T*>(first)[i * stride] = from[i];
  };
  if (layer_.format.type == DataType::float32) return scatter(row);
  if (kernels.arrays.to_halves == nullptr)
    return convert(DataType::float32, bytes_of(row), 1, DataType::float16, first, stride, count);
  auto* halves = reinterpret_cast<Half*>(stride == 1 ? first : bytes_of(row + count));
  kernels.arrays.to_halves(row, halves, count);
  if (stride != 1) scatter(halves);
}

/// Puts a line's new keys and values in the store, and its queries in their rows.
void CacheEngine::append(const Task& task) const {
  const KernelTable& kernels = task.run.kernels;
  const Index tile = layer_.format.tile;
  const Index nr = kernels.gemm[0].tile.nr;
  const std::size_t size = size_of(layer_.format.type);
  const Index head = task.line % layer_.keys[1];
  float* const row = spare_.data(task.run, task.worker);
  const Block queries{queries_.data(task.run) + first_row(task) * depth_, depth_, count_ * group_, depth_};
  for (Index position = 0; position < count_; ++position) {
    const Index key = (task.past + position) % tile;
    std::byte* const data = tile_at(task, (task.past + position) / tile);
    // Whole panels are multiplied, so the positions that are still to come must be numbers too.
    if (key == 0) std::memset(data, 0, static_cast<std::size_t>(head_size_) * size);
    read_row(task, cached_input::keys, head, position, row);
    store_row(kernels, row, depth_, element_at(data, key / nr * nr * depth_ + key % nr, size), nr);
    read_row(task, cached_input::values, head, position, row);
    for_each_block({0, width_}, nr, [&](Range panel) {
      const Index first = (depth_ + panel.begin) * tile + key * round_up(panel.size(), kernels.lanes);
      store_row(kernels, row + panel.begin, panel.size(), element_at(data, first, size), 1);
    });
    for (Index member = 0; member < group_; ++member) {
      read_row(task, cached_input::queries, head * group_ + member, position,
               queries.data + (position * group_ + member) * depth_);
    }
  }
  const auto scale = static_cast<float>(layer_.scale);
  scale_block(kernels, {&scale, 0, 0}, queries);
}

std::byte* CacheEngine::tile_at(const Task& task, Index tile) const {
  // The store is the one input that is written. It belongs to the session.
  auto* store = const_cast<std::byte*>(task.run.inputs[cached_input::store]);
  return element_at(store, tile * layer_.format.tile_size + layer_.offset + task.line * head_size_,
                    size_of(layer_.format.type));
}

CacheEngine::TileData CacheEngine::load_tile(const Task& task, Index tile) const {
  const std::byte* data = tile_at(task, tile);
  const Index keys = depth_ * layer_.format.tile;
  if (layer_.format.type == DataType::float16) {
    if (reads_halves_) {
      const Index next =
          head_size_ + (task.line + 1 < lines_ ? 0 : layer_.format.tile_size - lines_ * head_size_);
      return {data, element_at(data, keys, sizeof(Half)), true, next * sizeof(Half)};
    }
    float* floats = expanded_.data(task.run, task.worker);
    if (const auto from_halves = task.run.kernels.arrays.from_halves) {
      from_halves(reinterpret_cast<const Half*>(data), floats, head_size_);
    } else {
      convert(DataType::float16, data, 1, DataType::float32, bytes_of(floats), 1, head_size_);
    }
    data = bytes_of(floats);
  }
  return {data, element_at(data, keys, sizeof(float)), false};
}

Range CacheEngine::visible_keys(Index past, Range positions) const {
  return {std::max<Index>(past + positions.begin + 1 - layer_.window, 0), past + positions.end};
}

void CacheEngine::attend(const Task& task, Range tiles, Index part) const {
  // A finite start gives hidden keys a weight of 0, and not NaN.
  std::fill_n(peaks_.data(task.run) + part * rows_ + first_row(task), task.positions.size() * group_,
              std::numeric_limits<float>::lowest());
  Task step = task;
  for (Index tile = tiles.begin; tile < tiles.end; ++tile) {
    const TileData data = load_tile(task, tile);
    for_each_block(task.positions, step_, [&](Range positions) {
      step.positions = positions;
      const Range own = visible_keys(task.past, positions).blocks(layer_.format.tile);
      if (tile >= own.begin && tile < own.end)
        attend_tile(step, data, tile, part, tile == std::max(own.begin, tiles.begin));
    });
  }
}

void CacheEngine::attend_tile(const Task& task, const TileData& data, Index tile, Index part,
                              bool is_first) const {
  const KernelTable& kernels = task.run.kernels;
  const Index length = layer_.format.tile;
  const Index nr = kernels.gemm[0].tile.nr;
  const std::size_t size = data.is_half ? sizeof(Half) : sizeof(float);
  const auto keys_of = [&](Range positions) {
    return visible_keys(task.past, positions).shifted(-tile * length).clamped(length);
  };
  const auto panel_at = [&](const std::byte* first, Index offset) {
    return reinterpret_cast<const float*>(element_at(first, offset, size));
  };
  const Range seen = keys_of(task.positions);
  const Index rows = task.positions.size() * group_;
  const Index row = part * rows_ + first_row(task);
  float* const all_scores = scores_.data(task.run, task.worker);
  for_each_block(seen.blocks(nr).scaled(nr), nr, [&](Range panel) {
    multiply_panel(kernels, data,
                   {.m = rows,
                    .n = nr,
                    .k = depth_,
                    .a = queries_.data(task.run) + first_row(task) * depth_,
                    .a_stride = depth_,
                    .b = panel_at(data.keys, panel.begin * depth_),
                    .c = all_scores + panel.begin,
                    .c_stride = length,
                    .b_stationary = true});
  });

  const Block scores{all_scores + seen.begin, length, rows, seen.size()};
  if (layer_.softcap > 0) apply_softcap(kernels, layer_.softcap, scores);
  for (Index index = 0; index < task.positions.size(); ++index) {
    const Range kept = keys_of(Range{index, index + 1}.shifted(task.positions.begin));
    for (Index member = 0; kept != seen && member < group_; ++member) {
      float* first = all_scores + (index * group_ + member) * length;
      std::fill(first + seen.begin, first + kept.begin, -std::numeric_limits<float>::infinity());
      std::fill(first + kept.end, first + seen.end, -std::numeric_limits<float>::infinity());
    }
  }

  const Block sums{sums_.data(task.run) + row * width_, width_, rows, width_};
  weigh_scores(kernels, scores, {peaks_.data(task.run) + row, totals_.data(task.run) + row, sums}, is_first,
               spare_.data(task.run, task.worker));
  for_each_block({0, width_}, nr, [&](Range panel) {
    float* const c = sums.data + panel.begin;
    multiply_panel(kernels, data,
                   {.m = rows,
                    .n = panel.size(),
                    .k = seen.size(),
                    .a = scores.data,
                    .a_stride = length,
                    .b = panel_at(data.values,
                                  panel.begin * length + seen.begin * round_up(panel.size(), kernels.lanes)),
                    .c = c,
                    .c_stride = width_,
                    .epilogue = {.residual = is_first ? nullptr : c, .residual_stride = width_}});
  });
}

/// Writes the output, from a softmax over the parts' peaks and the sink.
void CacheEngine::join(const Task& task, Index parts) const {
  const RunContext& run = task.run;
  const View& output = operands_.output;
  const float* sinks = run.input(cached_input::sinks);
  const Index terms = parts + (sinks != nullptr || layer_.is_smooth ? 1 : 0);
  float* const weights = spare_.data(run, task.worker);
  for (Index index = 0; index < task.positions.size() * group_; ++index) {
    const Index row = first_row(task) + index;
    const Index head = task.line % layer_.keys[1] * group_ + index % group_;
    float* const to = run.output() + task.line / layer_.keys[1] * output.strides[0] +
                      head * output.strides[1] + (task.positions.begin + index / group_) * output.strides[2];
    const MatrixView sums{sums_.data(run) + row * width_, rows_ * width_, 1};
    if (terms == 1) {
      const float factor = 1 / totals_.data(run)[row];
      run.kernels.binary(BinaryOp::multiply, sums, {&factor, 0, 0}, {to, 0, 1, width_});
      continue;
    }
    for (Index part = 0; part < parts; ++part) weights[part] = peaks_.data(run)[part * rows_ + row];
    weights[parts] = sinks != nullptr ? sinks[head] : 0;
    run.kernels.softmax(weights, 0, {weights, 0, 1, terms});
    float total = terms > parts ? weights[parts] : 0;
    for (Index part = 0; part < parts; ++part) total += weights[part] * totals_.data(run)[part * rows_ + row];
    std::fill_n(to, width_, 0.0F);
    run.kernels.gemv_unpacked(1 / total, weights, sums, parts, width_, to);
  }
}

}  // namespace tilefold
