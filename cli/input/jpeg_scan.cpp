#include "input/jpeg_scan.hpp"

#include <algorithm>
#include <string>

#include "error.hpp"

namespace tilefold::cli {

void fail_damaged_jpeg(std::string_view reason) { fail(std::string("the JPEG is damaged: ").append(reason)); }

inline unsigned CodedInterval::bit() {
  if (bits_left_ == 0) {
    if (at_ == bytes_.size()) fail("the JPEG is cut short or damaged: a scan ends before its last block");
    byte_ = static_cast<unsigned char>(bytes_[at_]);
    // A zero follows each 0xff, to tell it from a marker.
    at_ = byte_ == 0xff ? std::min(bytes_.find('\0', at_), bytes_.size() - 1) + 1 : at_ + 1;
    bits_left_ = 8;
  }
  return byte_ >> --bits_left_ & 1;
}

unsigned CodedInterval::bits(int count) {
  unsigned value = 0;
  for (int i = 0; i < count; ++i) value = value << 1 | bit();
  return value;
}

int CodedInterval::symbol(HuffmanTable table) {
  unsigned rank = 0;  // among the codes of the current length
  std::size_t first = 16;
  for (const char byte : table.substr(0, 16)) {
    const auto count = static_cast<unsigned char>(byte);
    rank = rank << 1 | bit();
    if (rank < count) return static_cast<unsigned char>(table[first + rank]);
    rank -= count;
    first += count;
  }
  fail_damaged_jpeg("a code is not in its Huffman table");
}

void CodedInterval::skip_block(HuffmanTable dc, HuffmanTable ac, std::uint64_t& nonzero) {
  if (band_.first == 0) {
    const int size = band_.refines ? 1 : symbol(dc);
    if (size > 15) fail_damaged_jpeg("a coefficient is too large");
    bits(size);
  }
  if (band_.last == 0) return;
  band_.refines ? skip_refinements(ac, nonzero) : skip_coefficients(ac, nonzero);
  if (ended_blocks_ > 0) --ended_blocks_;
}

/// A symbol gives a run of zeros and the size of the next coefficient. Size 0 ends the band, unless the run
/// is 15.
void CodedInterval::skip_coefficients(HuffmanTable table, std::uint64_t& nonzero) {
  for (int k = std::max(band_.first, 1); k <= band_.last && ended_blocks_ == 0; ++k) {
    const int code = symbol(table), run = code >> 4, size = code & 15;
    if (size == 0 && run < 15) {
      ended_blocks_ = band_.progressive ? (1U << run) + bits(run) : 1;
      return;
    }
    k += run;
    if (size == 0) continue;
    if (k > band_.last) fail_damaged_jpeg("a block has too many coefficients");
    bits(size);
    nonzero |= std::uint64_t{1} << k;
  }
}

/// Here a run counts only coefficients that are still zero. Each other one that it passes has a bit of its
/// own.
void CodedInterval::skip_refinements(HuffmanTable table, std::uint64_t& nonzero) {
  int k = band_.first;
  const auto pass_zeros = [&](int run) {
    for (; k <= band_.last; ++k) {
      if ((nonzero >> k & 1) != 0) {
        bit();
      } else if (run-- == 0) {
        return;
      }
    }
  };
  for (; k <= band_.last && ended_blocks_ == 0; ++k) {
    const int code = symbol(table), run = code >> 4, size = code & 15;
    if (size == 0 && run < 15) {
      ended_blocks_ = (1U << run) + bits(run);
      break;
    }
    bits(size);
    pass_zeros(run);
    if (size == 0) continue;
    if (size > 1 || k > band_.last) fail_damaged_jpeg("a block is refined wrongly");
    nonzero |= std::uint64_t{1} << k;
  }
  pass_zeros(64);
}

}  // namespace tilefold::cli
