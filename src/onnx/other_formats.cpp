#include "onnx/other_formats.hpp"

#include <algorithm>

namespace tilefold {
namespace {

struct Signature {
  std::size_t offset;
  std::string_view mark;
  const char* meaning;
};

constexpr const char* pickled =
    "a Python pickle, such as a PyTorch checkpoint (.pt); export the model with torch.onnx.export";
constexpr const char* web_page = "a web page; download the raw file instead";

constexpr Signature signatures[] = {
    {0, "PK\3\4", "a ZIP archive, such as a Keras model or an .npz file; unpack it, or export to ONNX"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model (.h5); convert it with tf2onnx"},
    {0, "TILEFOLD", "a packed model, which only a build with TILEFOLD_PACKING can load"},
    {0, "GGUF", "a GGUF model; export the original model to ONNX"},
    {0, "\x1f\x8b", "compressed with gzip; unpack it first"},
    {0, "\x93NUMPY", "a NumPy array (.npy)"},
    {0, "\x89PNG", "a PNG picture"},
    {0, "\xff\xd8\xff", "a JPEG picture"},
    {0, "<!DOCTYPE", web_page},
    {0, "<!doctype", web_page},
    {0, "<html", web_page},
    {0, "\x80\2", pickled},
    {0, "\x80\3", pickled},
    {0, "\x80\4", pickled},
    {0, "\x80\5", pickled},
    {4, "TFL3", "a TensorFlow Lite model (.tflite); convert it with tf2onnx"},
    {4, "ORTM", "in ONNX Runtime's own format (.ort); use the .onnx file that it was made from"},
    {4, {"\0\0\0\0{\"", 6}, "a safetensors file, which holds weights but no graph; export the model to ONNX"},
};

}  // namespace

std::string_view other_format(std::string_view file) {
  if (is_lfs_pointer(file)) return lfs_pointer;
  // An archive lists its members at its end.
  const std::string_view end = file.substr(file.size() - std::min<std::size_t>(file.size(), 1 << 20));
  if (file.starts_with("PK\3\4") && end.find("data.pkl") != std::string_view::npos)
    return "a PyTorch checkpoint (.pt); export the model with torch.onnx.export";
  for (const auto& [offset, mark, meaning] : signatures) {
    if (file.size() > offset && file.substr(offset).starts_with(mark)) return meaning;
  }
  return {};
}

}  // namespace tilefold
