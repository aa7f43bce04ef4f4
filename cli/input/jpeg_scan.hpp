// Walks through a JPEG's Huffman codes, as ITU T.81 defines them, only to find where each block ends.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tilefold::cli {

/// As a file stores it: the number of codes of each length from 1 to 16, and then their symbols.
using HuffmanTable = std::string_view;

/// The coefficients that a scan holds, in zigzag order.
struct Band {
  int first = 0;
  int last = 63;
  bool progressive = false;
  bool refines = false;  ///< adds a bit to what earlier scans gave
};

/// The data between two markers. Its functions throw if that is damaged or ends too soon.
class CodedInterval {
 public:
  CodedInterval(std::string_view bytes, Band band) : bytes_(bytes), band_(band) {}

  /// `nonzero` has a bit for each coefficient of the block that a progressive scan has set.
  void skip_block(HuffmanTable dc, HuffmanTable ac, std::uint64_t& nonzero);

  [[nodiscard]] std::size_t bytes_read() const { return at_; }

 private:
  unsigned bit();
  unsigned bits(int count);
  int symbol(HuffmanTable table);
  void skip_coefficients(HuffmanTable table, std::uint64_t& nonzero);
  void skip_refinements(HuffmanTable table, std::uint64_t& nonzero);

  std::string_view bytes_;
  Band band_;
  std::size_t at_ = 0;
  unsigned byte_ = 0;
  int bits_left_ = 0;
  unsigned ended_blocks_ = 0;  ///< that an end-of-band code still covers
};

[[noreturn]] void fail_damaged_jpeg(std::string_view reason);

}  // namespace tilefold::cli
