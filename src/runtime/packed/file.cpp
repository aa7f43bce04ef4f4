#include "runtime/packed/file.hpp"

#include <array>
#include <cstring>

#include <protozero/pbf_writer.hpp>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "onnx/tensor_reader.hpp"

namespace tilefold {
namespace {

constexpr std::string_view signature = "TILEFOLD";
constexpr std::uint32_t format_version = 1;

/// Raise this when a form's name comes to stand for other bytes, or a weight's id for other weights. The
/// forms of older files are then passed over, and their weights packed again from the ONNX model.
constexpr std::int64_t forms_revision = 1;

struct Header {
  std::array<char, 8> signature;
  std::uint32_t version;
  std::uint32_t directory_bytes;
  std::uint64_t file_bytes;
  std::uint64_t directory_hash;
};
static_assert(sizeof(Header) == 32);

/// The fields of the directory, which is a protobuf message, and of each entry in it.
namespace directory_field {
enum : std::uint8_t {
  target = 1,
  revision,
  no_optimize,
  allow_float,
  model,
  external,
  form,
  choice,
  shape,
  float32_layer,
  float16,
  weights,
  activations
};
}
namespace entry_field {
enum : std::uint8_t { name = 1, text, id, offset, size, axes };
}

/// Sections start on cache lines. Their offsets count from the first such line after the directory.
constexpr std::uint64_t aligned_offset(std::uint64_t offset) {
  return (offset + cache_line - 1) / cache_line * cache_line;
}

class DirectoryReader {
 public:
  DirectoryReader(OnnxSource& source, std::span<const std::byte> sections)
      : source_(source), sections_{sections, source.file.owner} {}

  PackedContents read(Message directory) {
    PackedContents contents;
    Packing& packing = contents.packing;
    packing.target = find_text(directory, directory_field::target);
    packing.optimize = find_integer(directory, directory_field::no_optimize).value_or(0) == 0;
    packing.allow_float = find_integer(directory, directory_field::allow_float).value_or(0) != 0;
    if (find_integer(directory, directory_field::float16).value_or(0) != 0)
      packing.precision = Precision::float16;
    packing.weights = choice(directory, directory_field::weights, WeightFormat::int4);
    // A file that does not say was packed for float32.
    packing.activations = find_integer(directory, directory_field::activations)
                              ? choice(directory, directory_field::activations, Activations::int8)
                              : Activations::float32;
    packing.is_borrowed = !sections_.owner;
    // Bytes in memory may start anywhere, and kernels need their elements aligned.
    const bool has_forms = find_integer(directory, directory_field::revision) == forms_revision &&
                           reinterpret_cast<std::uintptr_t>(sections_.bytes.data()) % alignof(double) == 0;
    source_.file = section(find_message(directory, directory_field::model).value_or(Message()));
    source_.path.clear();

    while (directory.next()) {
      if (directory.wire_type() != protozero::pbf_wire_type::length_delimited ||
          directory.tag() < directory_field::external || directory.tag() > directory_field::float32_layer) {
        directory.skip();
        continue;
      }
      const std::uint32_t field = directory.tag();
      const Message entry = directory.get_message();
      const std::string_view name = find_text(entry, entry_field::name);
      const std::string_view text = find_text(entry, entry_field::text);
      if (field == directory_field::external) source_.external[std::string(name)] = {section(entry)};
      if (field == directory_field::form && has_forms)
        contents.forms.push_back({number(entry, entry_field::id), name, text, section(entry).bytes});
      if (field == directory_field::choice) packing.choices[std::string(name)] = text;
      if (field == directory_field::shape) packing.shapes[std::string(name)] = axes(entry);
      if (field == directory_field::float32_layer) packing.float32_layers.emplace_back(name);
    }
    return contents;
  }

 private:
  static std::uint64_t number(Message entry, std::uint32_t field) {
    return static_cast<std::uint64_t>(find_integer(entry, field).value_or(0));
  }

  template <class Enum>
  static Enum choice(Message directory, std::uint32_t field, Enum last) {
    const std::uint64_t code = number(directory, field);
    if (code > static_cast<std::uint64_t>(last))
      fail(ErrorCode::unsupported, "its weights are in a format that this release does not know");
    return static_cast<Enum>(code);
  }

  static Shape axes(Message entry) {
    Shape shape;
    while (entry.next(entry_field::axes, protozero::pbf_wire_type::varint))
      shape.push_back(read_size(entry.get_int64()));
    return shape;
  }

  [[nodiscard]] FileContents section(Message entry) const {
    const std::uint64_t offset = number(entry, entry_field::offset);
    const std::uint64_t size = number(entry, entry_field::size);
    const std::size_t all = sections_.bytes.size();
    require(offset == aligned_offset(offset) && offset <= all && size <= all - offset,
            "it is damaged: a part lies outside it");
    return {sections_.bytes.subspan(static_cast<std::size_t>(offset), static_cast<std::size_t>(size)),
            sections_.owner};
  }

  OnnxSource& source_;
  FileContents sections_;
};

PackedContents read_contents(OnnxSource& source) {
  const FileContents file = source.file;
  Header header{};
  require(file.bytes.size() >= sizeof header, "it is cut short");
  std::memcpy(&header, file.bytes.data(), sizeof header);
  require(header.version == format_version, ErrorCode::unsupported, "it is a packed file of version ",
          header.version, ", and this release reads version ", format_version,
          "; pack the ONNX model again with 'tilefold pack'");
  require(header.file_bytes <= file.bytes.size(), "it is cut short: it has ", file.bytes.size(), " of its ",
          header.file_bytes, " bytes");
  const std::uint64_t start = aligned_offset(sizeof header + std::uint64_t{header.directory_bytes});
  require(start <= header.file_bytes, "it is damaged: its directory is larger than it is");
  const std::string_view directory = file.text().substr(sizeof header, header.directory_bytes);
  require(hash_of(directory) == header.directory_hash,
          "it is damaged: its directory does not match its checksum");
  const auto sections =
      file.bytes.first(static_cast<std::size_t>(header.file_bytes)).subspan(static_cast<std::size_t>(start));
  return DirectoryReader(source, sections).read(Message(directory.data(), directory.size()));
}

std::string_view padding_after(std::uint64_t offset) {
  static constexpr char zeros[cache_line] = {};
  return {zeros, static_cast<std::size_t>(aligned_offset(offset) - offset)};
}

}  // namespace

bool is_packed_file(const FileContents& file) { return file.text().starts_with(signature); }

PackedContents read_packed_file(OnnxSource& source) {
  try {
    return read_contents(source);
  } catch (const protozero::exception&) {
    fail("cannot load ", quote(source.name), ": it is damaged: its directory cannot be read");
  } catch (const Error& error) {
    fail("cannot load ", quote(source.name), ": ", error);
  }
}

void write_packed_file(const std::string& path, const OnnxSource& source, const PackedContents& contents) {
  std::string directory;
  protozero::pbf_writer fields(directory);
  std::vector<std::string_view> parts(3);  // the header, the directory and its padding, and then the sections
  std::uint64_t end = 0;
  const auto add_entry = [&](std::uint32_t field, std::string_view name, std::string_view text = {}) {
    protozero::pbf_writer entry(fields, field);
    entry.add_string(entry_field::name, std::string(name));
    entry.add_string(entry_field::text, std::string(text));
    return entry;
  };
  const auto add_section = [&](protozero::pbf_writer entry, std::span<const std::byte> bytes) {
    parts.push_back(padding_after(end));
    parts.push_back(FileContents{bytes, {}}.text());
    entry.add_uint64(entry_field::offset, aligned_offset(end));
    entry.add_uint64(entry_field::size, bytes.size());
    end = aligned_offset(end) + bytes.size();
  };

  const Packing& packing = contents.packing;
  fields.add_string(directory_field::target, packing.target);
  fields.add_int64(directory_field::revision, forms_revision);
  fields.add_bool(directory_field::no_optimize, !packing.optimize);
  fields.add_bool(directory_field::allow_float, packing.allow_float);
  if (packing.precision == Precision::float16) fields.add_bool(directory_field::float16, true);
  fields.add_int64(directory_field::weights, static_cast<std::int64_t>(packing.weights));
  fields.add_int64(directory_field::activations, static_cast<std::int64_t>(packing.activations));
  for (const std::string& layer : packing.float32_layers) add_entry(directory_field::float32_layer, layer);
  for (const auto& [layer, algorithm] : packing.choices) add_entry(directory_field::choice, layer, algorithm);
  for (const auto& [input, shape] : packing.shapes) {
    protozero::pbf_writer entry = add_entry(directory_field::shape, input);
    for (const Index size : shape) entry.add_int64(entry_field::axes, size);
  }
  // In the order of their use, so that a first run from a cold disk reads straight through.
  for (const StoredForm& form : contents.forms) {
    protozero::pbf_writer entry = add_entry(directory_field::form, form.form, form.scale);
    entry.add_uint64(entry_field::id, form.id);
    add_section(std::move(entry), form.bytes);
  }
  add_section(add_entry(directory_field::model, ""), source.file.bytes);
  std::vector<FileContents> mapped;
  for (const auto& [location, external] : source.external) {
    if (!external.is_used) continue;
    mapped.push_back(external.large_path.empty() ? external.contents : read_file(external.large_path));
    add_section(add_entry(directory_field::external, location), mapped.back().bytes);
  }

  Header header{{},
                format_version,
                static_cast<std::uint32_t>(directory.size()),
                aligned_offset(sizeof header + directory.size()) + end,
                hash_of(directory)};
  signature.copy(header.signature.data(), header.signature.size());
  parts[0] = {reinterpret_cast<const char*>(&header), sizeof header};
  parts[1] = directory;
  parts[2] = padding_after(sizeof header + directory.size());
  write_file(path, parts);
}

}  // namespace tilefold
