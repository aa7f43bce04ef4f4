#include "reuse/cluster/twins.hpp"

#include <numeric>

namespace tilefold {

Twins::Twins(const ClusterPlan& plan)
    : plan_(plan), twins_(plan.kinds.size()), distinct_(plan.kinds.size()) {}

void Twins::find(const std::int32_t* origins) {
  std::iota(twins_.begin(), twins_.end(), 0);
  distinct_ = twins_;
  if (origins == nullptr) return;

  const Tiling& tiling = plan_.tiling;
  const Index across = tiling.x.count;
  const Index width = tiling.x.inputs;
  for_each_tile_row(tiling, [&](Index image, Index y, Index first) {
    const Range rows = tiling.y.inputs_of(y);
    for (Index x = 0; x < across; ++x) {
      const Index tile = first + x;
      const Range columns = tiling.x.inputs_of(x);
      // Neighbours of one kind are cut alike by the edges, so their inputs lie a whole step apart.
      const auto take_if_equal = [&](Index neighbour, Index step) {
        if (plan_.kinds[neighbour] != plan_.kinds[tile]) return false;
        for (Index row = rows.begin; row < rows.end; ++row) {
          const std::int32_t* own = origins + (image * tiling.y.inputs + row) * width;
          for (Index column = columns.begin; column < columns.end; ++column) {
            if (own[column] != own[column - step]) return false;
          }
        }
        twins_[tile] = static_cast<std::int32_t>(neighbour);
        return true;
      };
      if (x > 0 && take_if_equal(tile - 1, tiling.x.step())) continue;
      if (y > 0) take_if_equal(tile - across, tiling.y.step() * width);
    }
  });
  std::erase_if(distinct_, [&](std::int32_t tile) { return twins_[tile] != tile; });
}

}  // namespace tilefold
