// Between a model and its packed file.
#pragma once

#include <memory>
#include <string>

#include "runtime/loaded_model.hpp"
#include "runtime/packed/file.hpp"

namespace tilefold {

/// Plans the model, which was read from `source`, and writes its packed file.
void pack_model(const std::shared_ptr<const LoadedModel>& model, const OnnxSource& source,
                const Options& options, const std::string& path);

/// Maps the pages of a packed file's weights, on all the plan's threads. A first run would take far longer
/// over it, as kernels cannot prefetch from a page that is not mapped yet.
void map_in(std::span<const StoredForm> forms, const Options& options);

/// Finds this CPU's kernels for the packing. Throws an `Error` that says how to repack if it has none.
void find_kernels(Packing& packing, const std::string& name);

}  // namespace tilefold
