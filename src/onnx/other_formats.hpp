// Files that are mistaken for ONNX models.
#pragma once

#include <string_view>

namespace tilefold {

inline constexpr std::string_view lfs_pointer = "a Git LFS pointer; fetch the real file with 'git lfs pull'";

inline bool is_lfs_pointer(std::string_view file) { return file.starts_with("version https://git-lfs."); }

/// What the file is and what to do about it, or empty. Ask only once it has failed to load, as a model might
/// match a short magic number by chance.
std::string_view other_format(std::string_view file);

}  // namespace tilefold
