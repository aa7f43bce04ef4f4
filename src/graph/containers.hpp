// Sequences and empty optionals, together called containers. An optional that holds something is that thing.
//
// A container exists only while a session runs. To a plan it is a value of unknown shape, so its readers are
// deferred. They pass it around as a `Tensor` of one of the types below, with no bytes.
#pragma once

#include <string_view>

#include <tilefold/tensor.hpp>

namespace tilefold {

inline constexpr DataType sequence_type{0xfe};
inline constexpr DataType empty_optional_type{0xff};

inline bool is_container(DataType type) { return type == sequence_type || type == empty_optional_type; }

/// Throws for a container, with a message that begins with the role and the name.
void require_tensor(DataType type, std::string_view role, std::string_view name);

/// The tensor itself if it keeps its bytes alive, and otherwise a copy that does.
Tensor owning(const Tensor& tensor);

/// Whether its elements lie at multiples of their size. Only weights that are packed may not.
bool is_aligned(const Tensor& tensor);
/// The tensor itself if it is aligned, and otherwise a copy.
Tensor aligned(const Tensor& tensor);

}  // namespace tilefold
