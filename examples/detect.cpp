// Detects objects in a camera's frames, with the frame cache, and prints one line of JSON for each frame:
//
//   ffmpeg -v error -i in.avi -pix_fmt yuv420p -f yuv4mpegpipe - | detect model.onnx
//   {"frame":0,"unchanged":false,"boxes":[{"class":0,"score":0.871,"box":[253.1,219.4,285.0,310.2]}]}
//
// A box is its left, top, right and bottom, in the frame's pixels. `--raw 1280x720` reads raw yuv420p in
// place of Y4M, and `--reuse FILE` takes what `tilefold calibrate` saved.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <tilefold/tilefold.hpp>

namespace {

using tilefold::Index;
using tilefold::Shape;

[[noreturn]] void stop(const std::string& message) {
  std::fprintf(stderr, "detect: %s\n", message.c_str());
  std::exit(1);  // NOLINT(concurrency-mt-unsafe): one thread
}

template <class T>
T checked(tilefold::Result<T> result) {
  if (!result) stop(result.error());
  return *std::move(result);
}

/// The frames on standard input. With a camera of your own, fill a `tilefold::Frame` from its buffer instead.
class Video {
 public:
  /// `raw_size` is WIDTHxHEIGHT, or empty for Y4M.
  explicit Video(const std::string& raw_size) : is_y4m_(raw_size.empty()) {
    is_y4m_ ? read_y4m_header() : set_size(raw_size);
    if (std::min(frame_.width, frame_.height) < 1 || std::max(frame_.width, frame_.height) > 16384)
      stop("a frame's width and height must be from 1 to 16384");
    bytes_.resize(checked(tilefold::frame_bytes(frame_.format, frame_.width, frame_.height)));
    frame_.data = bytes_;
  }

  /// Null at the end.
  const tilefold::Frame* next() {
    if (std::ungetc(std::getchar(), stdin) == EOF) return nullptr;
    if (is_y4m_ && !read_line().starts_with("FRAME")) stop("the Y4M stream is damaged");
    if (std::fread(bytes_.data(), 1, bytes_.size(), stdin) < bytes_.size())
      stop("the last frame is cut short");
    return &frame_;
  }

 private:
  static std::string read_line() {
    std::string line;
    for (int letter = 0; line.size() < 4096 && (letter = std::getchar()) != EOF && letter != '\n';)
      line.push_back(static_cast<char>(letter));
    return line;
  }

  void set_size(const std::string& size) {
    std::istringstream text(size);
    char cross = 0;
    if (!(text >> frame_.width >> cross >> frame_.height) || cross != 'x' || !text.eof())
      stop("--raw takes a size such as 1280x720");
  }

  void read_y4m_header() {
    std::istringstream header(read_line());
    std::string field;
    if (!(header >> field) || field != "YUV4MPEG2") stop("the input is not Y4M; raw frames need --raw");
    while (header >> field) {
      if (field[0] == 'W') std::istringstream(field.substr(1)) >> frame_.width;
      if (field[0] == 'H') std::istringstream(field.substr(1)) >> frame_.height;
      if (field == "XCOLORRANGE=FULL") frame_.full_range = true;
      if (field == "Cmono") {
        frame_.format = tilefold::PixelFormat::grey;
      } else if (field[0] == 'C' && field != "C420" && field != "C420jpeg" && field != "C420mpeg2" &&
                 field != "C420paldv") {
        stop("only 8-bit 420 and mono Y4M are read: give ffmpeg -pix_fmt yuv420p");
      }
    }
  }

  bool is_y4m_;
  tilefold::Frame frame_{.format = tilefold::PixelFormat::i420};
  std::vector<std::uint8_t> bytes_;
};

struct Box {
  Index kind;
  float score;
  float left, top, right, bottom;

  static Box around(Index kind, float score, float x, float y, float width, float height) {
    return {kind, score, x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }
  [[nodiscard]] float area() const { return std::max(right - left, 0.0F) * std::max(bottom - top, 0.0F); }
};

/// An output that has a row for each feature and a column for each candidate box.
struct Candidates {
  const float* values;
  Index rows;
  Index columns;

  float operator()(Index row, Index column) const { return values[row * columns + column]; }
  /// The row, from `first` on, that has the column's largest value.
  [[nodiscard]] Index best_row(Index first, Index column) const {
    Index best = first;
    for (Index row = first; row < rows; ++row)
      best = (*this)(row, column) > (*this)(best, column) ? row : best;
    return best;
  }
};

/// YOLOv8 and later, 1 x (4 + classes) x N: a box's centre and size in the input's pixels, then its scores.
std::vector<Box> decode_yolo(const tilefold::Tensor& output) {
  const Candidates at{output.values<float>().data(), output.shape()[1], output.shape()[2]};
  std::vector<Box> boxes;
  for (Index i = 0; i < at.columns; ++i) {
    const Index best = at.best_row(4, i);
    if (at(best, i) > 0.25F)
      boxes.push_back(Box::around(best - 4, at(best, i), at(0, i), at(1, i), at(2, i), at(3, i)));
  }
  return boxes;
}

/// FastestDet, 1 x (5 + classes) x H x W: objectness, an offset from the cell, a size, then the scores.
std::vector<Box> decode_fastestdet(const tilefold::Tensor& output, float width, float height) {
  const Index down = output.shape()[2], across = output.shape()[3];
  const Candidates at{output.values<float>().data(), output.shape()[1], down * across};
  const auto position = [](float offset, Index cell, Index cells) {
    return (std::tanh(offset) + static_cast<float>(cell)) / static_cast<float>(cells);
  };
  const auto sigmoid = [](float x) { return 1 / (1 + std::exp(-x)); };
  std::vector<Box> boxes;
  for (Index i = 0; i < at.columns; ++i) {
    const Index best = at.best_row(5, i);
    if (const float score = std::pow(at(0, i), 0.6F) * std::pow(at(best, i), 0.4F); score > 0.65F) {
      boxes.push_back(Box::around(best - 5, score, width * position(at(1, i), i % across, across),
                                  height * position(at(2, i), i / across, down), width * sigmoid(at(3, i)),
                                  height * sigmoid(at(4, i))));
    }
  }
  return boxes;
}

/// Non-maximum suppression: drops each box that overlaps a better one of its class.
std::vector<Box> suppress(std::vector<Box> boxes) {
  std::erase_if(boxes, [](const Box& box) { return !std::isfinite(box.score + box.area()); });
  std::ranges::sort(boxes, {}, [](const Box& box) { return std::tuple(-box.score, box.top, box.left); });
  std::vector<Box> kept;
  for (const Box& a : boxes) {
    const auto overlaps = [&](const Box& b) {
      const float common = Box{0,
                               0,
                               std::max(a.left, b.left),
                               std::max(a.top, b.top),
                               std::min(a.right, b.right),
                               std::min(a.bottom, b.bottom)}
                               .area();
      return a.kind == b.kind && common > 0.45F * (a.area() + b.area() - common);
    };
    if (std::ranges::none_of(kept, overlaps)) kept.push_back(a);
  }
  return kept;
}

void print_boxes(const std::vector<Box>& boxes, const tilefold::FrameMapping& mapping,
                 const tilefold::Frame& frame) {
  const auto x = [&](float at) {
    return std::clamp(mapping.frame_x(at), 0.0, static_cast<double>(frame.width));
  };
  const auto y = [&](float at) {
    return std::clamp(mapping.frame_y(at), 0.0, static_cast<double>(frame.height));
  };
  for (const Box& box : boxes) {
    std::printf(R"(%s{"class":%td,"score":%.3f,"box":[%.1f,%.1f,%.1f,%.1f]})",
                &box == boxes.data() ? "" : ",", box.kind, box.score, x(box.left), y(box.top), x(box.right),
                y(box.bottom));
  }
}

/// Tells the two kinds of model apart by their outputs, and stops at any other.
bool is_yolo(const tilefold::Plan& plan) {
  if (plan.outputs().size() == 1 && plan.outputs()[0].type == tilefold::DataType::float32) {
    const Shape& shape = plan.outputs()[0].shape;
    // With more rows than columns it is transposed, as YOLOv5's is.
    if (shape.size() == 3 && shape[0] == 1 && shape[1] > 4 && shape[2] >= shape[1]) return true;
    if (shape.size() == 4 && shape[0] == 1 && shape[1] > 5) return false;
  }
  stop(
      "the model must have one float32 output, of 1x(4+classes)xN as YOLO or 1x(5+classes)xHxW as "
      "FastestDet");
}

}  // namespace

int main(int argc, char** argv) {
  const std::string usage = "usage: detect MODEL [--raw WIDTHxHEIGHT] [--reuse FILE_FROM_CALIBRATE] < FRAMES";
  if (argc % 2 != 0 || argv[1][0] == '-') stop(usage);
  tilefold::Options options;
  options.reuse.mode = tilefold::ReuseMode::frames;
  std::string raw_size;
  for (int i = 2; i < argc; i += 2) {
    const std::string option = argv[i];
    if (option != "--raw" && option != "--reuse") stop(usage);
    if (option == "--raw") raw_size = argv[i + 1];
    if (option == "--reuse") options.reuse = checked(tilefold::load_reuse_options(argv[i + 1]));
  }

  const tilefold::Model model = checked(tilefold::Model::load(argv[1], {.quantized_inputs = true}));
  if (model.inputs().size() != 1 || model.inputs()[0].shape.size() != 4 || model.inputs()[0].shape[1] != 3)
    stop("the model must have one input, of 1x3xHxW");
  const tilefold::ValueInfo& input = model.inputs()[0];
  // YOLO may be exported with a free size, and is trained at 640.
  const Index height = input.shape[2] < 0 ? 640 : input.shape[2];
  const Index width = input.shape[3] < 0 ? 640 : input.shape[3];
  options.shapes[input.name] = {1, 3, height, width};
  const tilefold::Plan plan = checked(model.plan(options));

  // Each is prepared as it was in training.
  const bool yolo = is_yolo(plan);
  const tilefold::FrameOptions letterboxed{.fit = tilefold::FrameFit::letterbox, .pad = 114};
  const tilefold::FrameOptions stretched{.fit = tilefold::FrameFit::stretch, .bgr = true};
  auto converter =
      checked(tilefold::FrameConverter::create(plan.inputs()[0], yolo ? letterboxed : stretched, options));
  // The cache belongs to the session, so each camera needs its own.
  tilefold::Session session = checked(plan.session());

  Video video(raw_size);
  std::vector<Box> boxes;
  for (std::size_t number = 0; const tilefold::Frame* frame = video.next(); ++number) {
    const tilefold::FrameMapping mapping = checked(converter.convert(*frame));
    const tilefold::Tensor& output = checked(session.run(converter.tensor()))[0];
    if (!session.unchanged()) {
      boxes =
          suppress(yolo ? decode_yolo(output)
                        : decode_fastestdet(output, static_cast<float>(width), static_cast<float>(height)));
    }
    std::printf(R"({"frame":%zu,"unchanged":%s,"boxes":[)", number, session.unchanged() ? "true" : "false");
    print_boxes(boxes, mapping, *frame);
    if (std::puts("]}") < 0 || std::fflush(stdout) != 0) stop("cannot write to standard output");
  }
}
