#include "input/jpeg.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "error.hpp"
#include "input/bytes.hpp"
#include "input/jpeg_scan.hpp"
#include "input/jpeg_tables.hpp"
#include "input/picture.hpp"

namespace tilefold::cli {
namespace {

namespace marker {
constexpr unsigned baseline_frame = 0xc0, progressive_frame = 0xc2, huffman_tables = 0xc4, last_frame = 0xcf,
                   first_restart = 0xd0, start_of_image = 0xd8, end_of_image = 0xd9, start_of_scan = 0xda,
                   quantization_tables = 0xdb, restart_interval = 0xdd, jfif = 0xe0, exif = 0xe1,
                   adobe = 0xee;
}  // namespace marker

unsigned byte_at(std::string_view bytes, std::size_t at) {
  return read_number(bytes, at, 1, std::endian::big);
}
unsigned word_at(std::string_view bytes, std::size_t at) {
  return read_number(bytes, at, 2, std::endian::big);
}
unsigned divide_up(unsigned value, unsigned divisor) { return (value + divisor - 1) / divisor; }

[[noreturn]] void fail_cut_short() { fail("the JPEG is cut short"); }

class JpegChecker {
 public:
  explicit JpegChecker(std::string_view content) : rest_(content.substr(2)) {
    write_marker(marker::start_of_image);
  }

  CheckedJpeg check() && {
    for (unsigned code = next_marker(); code != marker::end_of_image; code = next_marker()) {
      const bool stands_alone =
          code < marker::baseline_frame || (code >= marker::first_restart && code <= marker::start_of_image);
      if (!stands_alone) read_segment(code, take_segment());
    }
    const auto is_complete = [](const Component& component) {
      return std::ranges::max(component.precision) == 0;
    };
    if (components_.empty() || !std::ranges::all_of(components_, is_complete))
      fail_damaged_jpeg("it lacks a scan");
    write_marker(marker::end_of_image);
    return std::move(result_);
  }

 private:
  static constexpr unsigned no_scan = 16;

  struct Component {
    unsigned id;
    unsigned across;  ///< blocks in an MCU, which is the unit of a scan of several components
    unsigned down;
    unsigned quantization_table;
    /// For each coefficient, the lowest bit that scans have given.
    std::vector<unsigned> precision = std::vector<unsigned>(64, no_scan);
    std::vector<std::uint64_t> nonzero{};  ///< for each block of a progressive picture
  };

  /// A component's part in a scan.
  struct Member {
    Component* component;
    HuffmanTable dc;
    HuffmanTable ac;
  };

  /// The bytes before the next marker, and before any 0xff that pads it.
  std::string_view take_data() {
    for (std::size_t at = 0;;) {
      const std::size_t start = rest_.find('\xff', at);
      at = rest_.find_first_not_of('\xff', start);
      if (at == std::string_view::npos) fail_cut_short();
      if (rest_[at] == '\0') continue;
      const std::string_view data = rest_.substr(0, start);
      rest_.remove_prefix(at - 1);
      return data;
    }
  }

  unsigned next_marker() {
    take_data();
    const unsigned code = byte_at(rest_, 1);
    rest_.remove_prefix(2);
    return code;
  }

  std::string_view take_segment() {
    // The length counts its own two bytes, but some writers give an empty comment the length 0.
    const std::size_t length = std::max(word_at(rest_, 0), 2U);
    if (rest_.size() < length) fail_cut_short();
    const std::string_view body = rest_.substr(2, length - 2);
    rest_.remove_prefix(length);
    return body;
  }

  void write_marker(unsigned code) { result_.file += {'\xff', static_cast<char>(code)}; }

  void write_segment(unsigned code, std::string_view body) {
    write_marker(code);
    result_.file += {static_cast<char>((body.size() + 2) >> 8), static_cast<char>(body.size() + 2)};
    result_.file += body;
  }

  void read_segment(unsigned code, std::string_view body) {
    using namespace std::string_view_literals;
    switch (code) {
      case marker::start_of_scan: return read_scan(body);
      case marker::huffman_tables: read_huffman_tables(body); break;
      case marker::quantization_tables: read_quantization_tables(body); break;
      case marker::restart_interval: restart_interval_ = word_at(body, 0); break;
      case marker::jfif:
      case marker::adobe: break;  // they name the colour space
      case marker::exif:
        if (result_.exif.empty() && body.starts_with("Exif\0\0"sv)) result_.exif = body;
        return;
      default:
        if (code > marker::last_frame) return;
        read_frame(code, body);
    }
    write_segment(code, body);
  }

  void read_huffman_tables(std::string_view body) {
    doubts_codes_ = false;
    while (!body.empty()) {
      std::size_t symbols = 0;
      for (std::size_t length = 1; length <= 16; ++length) symbols += byte_at(body, length);
      if (symbols > 256 || body.size() < 17 + symbols)
        fail_damaged_jpeg("a Huffman table has a wrong length");
      const unsigned name = byte_at(body, 0);
      huffman_tables_[name] = body.substr(1, 16 + symbols);
      has_own_codes_ = has_own_codes_ || huffman_tables_[name] != standard_huffman_table(name);
      body.remove_prefix(17 + symbols);
    }
  }

  void read_quantization_tables(std::string_view body) {
    while (!body.empty()) {
      const std::size_t size = byte_at(body, 0) < 16 ? 64 : 128;
      if (body.size() <= size) fail_damaged_jpeg("a quantization table has a wrong length");
      const bool is_blank = body.substr(1, size).find_first_not_of('\0') == std::string_view::npos;
      has_quantization_table_[byte_at(body, 0) % 16] = !is_blank;
      body.remove_prefix(1 + size);
    }
  }

  void read_frame(unsigned code, std::string_view body) {
    height_ = word_at(body, 1);
    width_ = word_at(body, 3);
    if (code > marker::progressive_frame || byte_at(body, 0) != 8 || height_ == 0) {
      fail("the JPEG is of a rare kind; save it as baseline or progressive, with 8 bits");
    }
    const unsigned count = byte_at(body, 5);
    if (!components_.empty() || width_ == 0 || count == 0 || count > 4 || body.size() != 6 + 3 * count) {
      fail_damaged_jpeg("its frame header is wrong or repeated");
    }
    check_picture_size(width_, height_);
    progressive_ = code == marker::progressive_frame;
    for (std::size_t at = 6; at < body.size(); at += 3) {
      const unsigned across = byte_at(body, at + 1) >> 4, down = byte_at(body, at + 1) & 15;
      if (across == 0 || down == 0) fail_damaged_jpeg("a component has no samples");
      components_.push_back({byte_at(body, at), across, down, byte_at(body, at + 2)});
      most_across_ = std::max(most_across_, across);
      most_down_ = std::max(most_down_, down);
    }
  }

  /// A standard table stands in only where nothing shows that the encoder made codes of its own.
  HuffmanTable huffman_table(unsigned name) {
    if (const auto found = huffman_tables_.find(name); found != huffman_tables_.end()) return found->second;
    const HuffmanTable standard = standard_huffman_table(name);
    if (standard.empty() || has_own_codes_ || progressive_) fail_damaged_jpeg("it lacks a Huffman table");
    write_segment(marker::huffman_tables, static_cast<char>(name) + std::string(standard));
    doubts_codes_ = true;
    return huffman_tables_[name] = standard;
  }

  /// Checks that the scan takes up where earlier ones left off. `bits` is its byte of successive
  /// approximation.
  static void advance(Component& component, Band band, unsigned bits) {
    for (int k = band.first; k <= band.last; ++k) {
      const bool follows = component.precision[k] == (band.refines ? bits >> 4 : no_scan);
      if (!follows || (k > 0 && component.precision[0] == no_scan))
        fail_damaged_jpeg("it lacks or repeats a scan");
      component.precision[k] = bits & 15;
    }
  }

  void read_scan(std::string_view header) {
    if (components_.empty()) fail_damaged_jpeg("it lacks its frame header");
    const unsigned count = byte_at(header, 0), bits = byte_at(header, 3 + 2 * count);
    Band band;
    if (progressive_) {
      band = {static_cast<int>(byte_at(header, 1 + 2 * count)),
              static_cast<int>(byte_at(header, 2 + 2 * count)), true, bits >= 16};
    }
    const bool is_valid_band = band.first == 0 ? band.last == 0 || !progressive_
                                               : band.first <= band.last && band.last < 64 && count == 1;
    if (count == 0 || header.size() != 4 + 2 * count || !is_valid_band)
      fail_damaged_jpeg("a scan's header is wrong");

    std::vector<Member> members;
    for (std::size_t at = 1; at < 1 + 2 * count; at += 2) {
      const auto component = std::ranges::find(components_, byte_at(header, at), &Component::id);
      if (component == components_.end()) fail_damaged_jpeg("a scan names an unknown component");
      if (!has_quantization_table_[component->quantization_table])
        fail_damaged_jpeg("it lacks a quantization table");
      advance(*component, band, bits);
      const unsigned tables = byte_at(header, at + 1);
      members.push_back({&*component, band.first == 0 && !band.refines ? huffman_table(tables >> 4) : "",
                         band.last > 0 ? huffman_table(0x10 | (tables & 15)) : ""});
    }
    write_segment(marker::start_of_scan, header);
    copy_intervals(members, band);
    doubts_codes_ = doubts_codes_ || progressive_;
  }

  /// Copies a scan's data and restart markers, without the stray bytes that webcams leave before markers.
  void copy_intervals(const std::vector<Member>& members, Band band) {
    Component& first = *members[0].component;
    const bool is_interleaved = members.size() > 1;
    const unsigned units = divide_up(width_ * (is_interleaved ? 1 : first.across), 8 * most_across_) *
                           divide_up(height_ * (is_interleaved ? 1 : first.down), 8 * most_down_);
    // The DC scan has come first, so the file has at least a bit for each of these.
    if (band.first > 0) first.nonzero.resize(units);
    const unsigned length = restart_interval_ > 0 ? restart_interval_ : units;
    std::size_t used = 0, stray = 0;
    for (unsigned begin = 0; begin < units; begin += length) {
      if (begin > 0) copy_restart(begin / length - 1);
      const std::string_view data = take_data();
      CodedInterval interval(data, band);
      for (unsigned unit = begin; unit < std::min(begin + length, units); ++unit) {
        for (const auto& [component, dc, ac] : members) {
          std::uint64_t unused = 0;
          for (unsigned i = 0; i < (is_interleaved ? component->across * component->down : 1); ++i) {
            interval.skip_block(dc, ac, band.first > 0 ? component->nonzero[unit] : unused);
          }
        }
      }
      result_.file += data.substr(0, interval.bytes_read());
      used += interval.bytes_read();
      // A run of one byte is padding.
      const std::size_t end = data.empty() ? 0 : data.find_last_not_of(data.back()) + 1;
      stray = std::max(stray, end - std::min(end, interval.bytes_read()));
    }
    // The wrong codes may fit by chance, but then seldom end where the data does.
    if (doubts_codes_ && stray > 16 + used / 64) fail_damaged_jpeg("it lacks a Huffman table");
  }

  void copy_restart(unsigned number) {
    const unsigned wanted = marker::first_restart + number % 8;
    if (next_marker() != wanted) fail("the JPEG is cut short or damaged: a scan lacks a restart marker");
    write_marker(wanted);
  }

  std::string_view rest_;
  CheckedJpeg result_;
  unsigned height_ = 0;
  unsigned width_ = 0;
  bool progressive_ = false;
  std::vector<Component> components_;
  unsigned most_across_ = 1;
  unsigned most_down_ = 1;
  unsigned restart_interval_ = 0;
  std::array<bool, 256> has_quantization_table_{};
  std::map<unsigned, HuffmanTable> huffman_tables_;
  bool has_own_codes_ = false;
  /// The scan has no tables of its own, so they may have been lost: it takes the standard ones, or an earlier
  /// scan's.
  bool doubts_codes_ = false;
};

}  // namespace

CheckedJpeg check_jpeg(std::string_view content) { return JpegChecker(content).check(); }

}  // namespace tilefold::cli
