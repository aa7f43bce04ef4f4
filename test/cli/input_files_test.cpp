#include <algorithm>
#include <cmath>
#include <map>

#include "fixture.hpp"
#include "tiny_models.hpp"

namespace tilefold::test {
namespace {

using namespace std::string_literals;

class Arrays : public Cli {
 protected:
  std::string echo(const std::string& file, DataType type = DataType::float32) {
    return first_output({write("same.onnx", identity_model(type)), "--input", write("in", file)});
  }

  Outcome attempt(const std::string& file) {
    return tilefold({"run", write("same.onnx", identity_model()), "--input", write("bad file", file)});
  }
};

TEST_F(Arrays, ReadTheSameHoweverTheyWereSaved) {
  const Floats values{1, 2, 3, 4, 5, 6};
  const std::string clean = npy("(2, 3)", values);
  EXPECT_EQ(echo(clean), clean);
  EXPECT_EQ(echo(npy("<f4", "(2, 3)", bytes_of(values), false, 2)), clean);
  EXPECT_EQ(echo(npy("<f4", "(2, 3)", bytes_of(values), false, 3)), clean);
  EXPECT_EQ(echo(npy("<f4", "(2L,3L,)", bytes_of(values))), clean);
  EXPECT_EQ(echo(npy("<f8", "(2, 3)", bytes_of<double>({1, 2, 3, 4, 5, 6}))), clean);
  EXPECT_EQ(echo(tensor_proto(DataType::float32, {2, 3}, bytes_of(values))), clean);
  EXPECT_EQ(echo(npy(">f4", "(2,)", "\x3f\x80\0\0\xc0\x20\0\0"s)), npy("(2,)", {1, -2.5}));
  EXPECT_EQ(echo(npy("<f4", "(2, 3, 2)", bytes_of<float>({0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}), true)),
            npy("(2, 3, 2)", {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}));
}

TEST_F(Arrays, KeepTheirTypesAndShapes) {
  using enum DataType;
  const std::vector<std::pair<DataType, std::string>> files{
      {float32, npy("()", {7})},
      {float32, npy("(0, 3)", {})},
      {int64, npy("<i8", "(1,)", bytes_of<std::int64_t>({(std::int64_t{1} << 60) + 1}))},
      {int32, npy("<i4", "(1,)", "abcd")},
      {uint8, npy("|u1", "(2,)", "\xff\x01")},
      {boolean, npy("|b1", "(2,)", "\1\0"s)},
  };
  for (const auto& [type, file] : files) EXPECT_EQ(echo(file, type), file);
}

TEST_F(Arrays, ConvertToAndFromHalfPrecision) {
  const std::string halves =
      npy("<f2", "(7,)", bytes_of<std::uint16_t>({0x3c00, 0xc100, 0x7bff, 0x0001, 0x0400, 0x8000, 0xfc00}));
  EXPECT_EQ(echo(halves), npy("(7,)", {1, -2.5, 65504, 0x1p-24, 0x1p-14, -0.0, -INFINITY}));
  // A tie, an exact value, the largest, a denormal, a carry, an underflow and an overflow.
  EXPECT_EQ(echo(npy("(7,)", {1 + 0x1p-11, -2.5, 65519, 0x1.4p-24, 0x1.fffp-15, -1e-10, -65520}),
                 DataType::float16),
            halves);
}

TEST_F(Arrays, DamagedOnesAreNamed) {
  const std::string clean = npy("(2,)", {1, 2});
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "empty"},
      {"1, 2, 3\n", "not .npy, PNG or JPEG"},
      {clean.substr(0, 6), "cut short"},
      {clean.substr(0, 40), "cut short"},
      {clean.substr(0, clean.size() - 1), "takes 8 bytes, but it has 7"},
      {clean + "more", "takes 8 bytes, but it has 12"},
      {npy("<f4", "(1,)", "1234", false, 4), "version is 4"},
      {npy("<c8", "(1,)", "12345678"), "'<c8'"},
      {npy("|O", "(1,)", "pickle"), "'|O'"},
      {npy("(-1,)", {1}), "'shape'"},
      {npy("(two,)", {1, 2}), "'shape'"},
      {npy("(1073741824, 1073741824, 16)", {}), "but it has 0"},
  };
  for (const auto& [file, reason] : cases) EXPECT_TRUE(failed(attempt(file), {"'bad file'", reason}));
}

class Pictures : public Cli {
 protected:
  static std::string path(const std::string& name) {
    return TILEFOLD_SOURCE_DIR "/test/cli/pictures/" + name;
  }

  /// What pictures/make.py draws: 8 rows of 12 pixels. Its grey pictures are the last channel.
  static float drawn(int y, int x, int channel) {
    return static_cast<float>(channel == 0 ? 20 * x : channel == 1 ? 30 * y : 250 - 10 * x - 5 * y);
  }

  static Floats planes(const std::vector<int>& channels) {
    Floats values;
    for (const int channel : channels) {
      for (int i = 0; i < 8 * 12; ++i) values.push_back(drawn(i / 12, i % 12, channel));
    }
    return values;
  }

  Floats load(const std::string& name, const Shape& shape = {-1, -1, -1, -1},
              Words options = {"--scale", "1"}) {
    options.insert(options.end(),
                   {write("same.onnx", identity_model(DataType::float32, shape)), "--input", path(name)});
    return first_floats(options);
  }

  static float distance(const Floats& a, const Floats& b) {
    float largest = a.size() == b.size() && !a.empty() ? 0 : INFINITY;
    for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
      largest = std::isnan(a[i] - b[i]) ? INFINITY : std::max(largest, std::abs(a[i] - b[i]));
    }
    return largest;
  }

  static constexpr float jpeg_loss = 4;
  static constexpr float pillow_rounding = 1.01F;  // half a level in each of its two passes
};

TEST_F(Pictures, ReadTheSameHoweverTheyWereSaved) {
  const Floats colour = planes({0, 1, 2}), grey = planes({2});
  for (const char* name : {"colour.png", "colour-palette.png", "colour-alpha.png"})
    EXPECT_EQ(load(name), colour) << name;
  for (const char* name : {"colour.jpg", "colour-progressive.jpg", "colour-cmyk.jpg"}) {
    EXPECT_LE(distance(load(name), colour), jpeg_loss) << name;
  }
  EXPECT_EQ(load("grey.png"), grey);
  EXPECT_EQ(load("grey-alpha.png"), grey);
  EXPECT_LE(distance(load("grey.jpg"), grey), jpeg_loss);
  EXPECT_NEAR(distance(load("grey-16-bit.png"), grey), 100.0 / 257, 1e-4);
}

TEST_F(Pictures, AreTurnedUpright) {
  for (int orientation = 2; orientation <= 8; ++orientation) {
    EXPECT_EQ(load("exif-" + std::to_string(orientation) + ".png"), planes({0, 1, 2})) << orientation;
  }
  EXPECT_LE(distance(load("exif-6.jpg"), planes({0, 1, 2})), jpeg_loss);
}

TEST_F(Pictures, AreResizedAsPillowDoes) {
  EXPECT_LE(distance(load("noise.png", {1, 3, 7, 9}), load("noise-shrunk.png")), pillow_rounding);
  EXPECT_LE(distance(load("noise.png", {1, 3, 41, 5}), load("noise-stretched.png")), pillow_rounding);
  EXPECT_LE(distance(load("noise.png", {1, 1, -1, -1}), load("noise-grey.png")), pillow_rounding);
  EXPECT_LE(
      distance(load("noise.png", {1, 3, -1, -1}, {"--scale", "1", "--shape", "x=1x3x7x9", "--no-optimize"}),
               load("noise-shrunk.png")),
      pillow_rounding);
  EXPECT_LE(
      distance(load("noise.png", {1, 3, 7, 7}, {"--scale", "1", "--crop", "7/8"}), load("noise-cropped.png")),
      pillow_rounding);
}

TEST_F(Pictures, TakeTheInputsLayoutAndType) {
  Floats interleaved;
  for (int i = 0; i < 8 * 12 * 3; ++i) interleaved.push_back(drawn(i / 36, i / 3 % 12, i % 3));
  EXPECT_EQ(load("colour.png", {1, 8, 12, 3}), interleaved);
  EXPECT_EQ(load("colour.png", {-1, -1, -1, 3}), interleaved);
  EXPECT_EQ(load("colour.png", {3, -1, -1}), planes({0, 1, 2}));
  EXPECT_EQ(load("grey.png", {1, 3, -1, -1}), planes({2, 2, 2}));

  write("bytes.onnx", identity_model(DataType::uint8, Shape{1, -1, -1, 3}));
  const std::vector<std::uint8_t> bytes(interleaved.begin(), interleaved.end());
  EXPECT_EQ(first_output({"bytes.onnx", "--input", path("colour.png")}),
            npy("|u1", "(1, 8, 12, 3)", bytes_of(bytes)));
}

TEST_F(Pictures, AreNormalised) {
  const auto normalised = [](Floats values, float scale, const Floats& mean, const Floats& deviation) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::size_t channel = 3 * i / values.size();
      values[i] = (values[i] * scale - mean[channel]) / deviation[channel];
    }
    return values;
  };
  const Shape free{1, 3, -1, -1};
  const Floats rgb = planes({0, 1, 2}), mean{0.485, 0.456, 0.406}, deviation{0.229, 0.224, 0.225};
  EXPECT_LE(distance(load("colour.png", free, {}), normalised(rgb, 1.0F / 255, {0, 0, 0}, {1, 1, 1})), 1e-6);
  EXPECT_EQ(load("colour.png", free,
                 {"--scale", "1/2", "--mean", "-1,2,3", "--deviation", "4", "--channel-order", "bgr"}),
            normalised(planes({2, 1, 0}), 0.5, {-1, 2, 3}, {4, 4, 4}));
  EXPECT_LE(distance(load("colour.png", free, {"--crop", "1", "--imagenet"}),
                     normalised(rgb, 1.0F / 255, mean, deviation)),
            1e-5);
  EXPECT_LE(distance(load("noise.png", {1, 3, 7, 7}, {"--imagenet"}),
                     normalised(load("noise-cropped.png"), 1.0F / 255, mean, deviation)),
            pillow_rounding / 255 / 0.224);
}

TEST_F(Pictures, MustFitTheInput) {
  const auto attempt = [&](DataType type, const Shape& shape) {
    return tilefold({"run", write("same.onnx", identity_model(type, shape)), "--input", path("colour.png")});
  };
  EXPECT_TRUE(failed(attempt(DataType::float32, {1, 784}), {"colour.png", "'x'", "1x784"}));
  EXPECT_TRUE(failed(attempt(DataType::float32, {1, 5, 8, 8}), {"channels"}));
  EXPECT_TRUE(failed(attempt(DataType::float32, {4, 3, 8, 8}), {"batch"}));
  EXPECT_TRUE(failed(attempt(DataType::int64, {1, 3, 8, 8}), {"int64"}));
  EXPECT_TRUE(failed(attempt(DataType::float32, {1, 3, 10000, 10000}), {"2^28"}));
  EXPECT_TRUE(
      failed(tilefold({"run", fashion_model, "--input", fashion_sample, "--imagenet"}), {"grey", "mean"}));
}

TEST_F(Pictures, DamagedOnesAreNamed) {
  const auto attempt = [&](const std::string& file) {
    return tilefold({"run", fashion_model, "--input", write("bad file", file)});
  };
  for (const char* name : {"noise.png", "colour.jpg", "colour-progressive.jpg"}) {
    const std::string whole = read(path(name));
    for (const std::size_t size : {std::size_t{10}, whole.size() / 2, whole.size() - 20}) {
      EXPECT_TRUE(failed(attempt(whole.substr(0, size)), {"'bad file'", "cut short"})) << name;
    }
  }
  std::string png = read(path("noise.png"));
  png[png.size() / 2] ^= 1;
  EXPECT_TRUE(failed(attempt(png), {"'bad file'", "checksum"}));
  std::string jpeg = read(path("colour.jpg"));
  jpeg[jpeg.find("\xff\xc0") + 4] = 12;  // bits in a sample
  EXPECT_TRUE(failed(attempt(jpeg), {"'bad file'", "rare kind"}));
}

class Jpegs : public Pictures {
 protected:
  static constexpr char huffman_tables = '\xc4', scan = '\xda';
  static constexpr const char* codings[] = {"noise.jpg", "noise-optimized.jpg", "noise-restarts.jpg",
                                            "noise-progressive.jpg"};

  /// Each runs from one marker to the next.
  Words parts_of(const std::string& name) {
    const std::string file = read(path(name));
    Words parts;
    for (std::size_t at = 0; at < file.size(); ++at) {
      if (file[at] == '\xff' && file[at + 1] != '\0') parts.emplace_back();
      parts.back() += file[at];
    }
    return parts;
  }

  static std::string joined(const Words& parts, const std::string& padding = "") {
    std::string file;
    for (const std::string& part : parts) file += part + padding;
    return file;
  }

  Words arguments(const std::string& file) {
    return {write("same.onnx", identity_model(DataType::float32, Shape{1, 3, -1, -1})), "--input",
            write("frame", file)};
  }

  Floats pixels(const std::string& file) { return first_floats(arguments(file)); }

  testing::AssertionResult is_refused(const std::string& file, const std::string& cause) {
    Words words = arguments(file);
    words.insert(words.begin(), "run");
    return failed(tilefold(words), {"'frame'", cause});
  }
};

TEST_F(Jpegs, TakeTheStandardHuffmanTablesForGranted) {
  const Floats expected = pixels(read(path("noise-optimized.jpg")));
  ASSERT_EQ(expected.size(), 3U * 24 * 35);
  for (const char* name : {"noise.jpg", "noise-restarts.jpg"}) {
    Words parts = parts_of(name);
    for (int table = 0; table < 4; ++table) {
      parts.erase(std::ranges::find(parts, huffman_tables, [](const std::string& part) { return part[1]; }));
      EXPECT_EQ(pixels(joined(parts)), expected) << name;
    }
    EXPECT_EQ(pixels(joined(parts, std::string(128, '\xaa'))), expected) << name;
  }
  Words parts = parts_of("noise-optimized.jpg");
  std::erase_if(parts, [](const std::string& part) { return part[1] == huffman_tables; });
  EXPECT_TRUE(is_refused(joined(parts), "damaged"));
}

TEST_F(Jpegs, MayHavePaddingBeforeAnyMarker) {
  const Floats expected = pixels(read(path("noise.jpg")));
  for (const char* name : codings) {
    for (const std::string& padding : {std::string(40, '\0'), "\xff\xff"s, "junk\xff\0!"s}) {
      EXPECT_EQ(pixels(joined(parts_of(name), padding)), expected) << name;
    }
  }
}

TEST_F(Jpegs, MayHaveACommentOfNoLength) {
  std::string file = read(path("noise.jpg"));
  const Floats expected = pixels(file);
  EXPECT_EQ(pixels(file.insert(2, "\xff\xfe\0\0"s)), expected);
}

TEST_F(Jpegs, MustHaveAllThatTheyNeed) {
  const std::map<char, std::string> causes{{'\xdb', "quantization table"},
                                           {'\xc0', "frame header"},
                                           {'\xc2', "frame header"},
                                           {scan, "a scan"},
                                           {'\xd1', "JPEG"},
                                           {'\xdd', "scan"},
                                           {'\xd9', "cut short"}};
  for (const std::string name : codings) {
    const Words whole = parts_of(name);
    for (std::size_t i = 0; i < whole.size(); ++i) {
      Words parts = whole;
      const char marker = whole[i][1];
      parts[i].clear();
      if (causes.contains(marker)) {
        EXPECT_TRUE(is_refused(joined(parts), causes.at(marker))) << name << " without part " << i;
      } else if (marker == huffman_tables && name == "noise-optimized.jpg") {
        EXPECT_TRUE(is_refused(joined(parts), "Huffman table")) << i;
      }
    }
  }
}

TEST_F(Jpegs, AScanThatEndsEarlyIsNotFilledIn) {
  for (const char* name : codings) {
    const Words whole = parts_of(name);
    for (std::size_t i = 0; i < whole.size(); ++i) {
      if (whole[i][1] != scan) continue;
      Words parts = whole;
      parts[i].pop_back();
      EXPECT_TRUE(is_refused(joined(parts), "ends before its last block")) << name << ", part " << i;
    }
  }
  Words parts = parts_of("noise-restarts.jpg");
  parts.erase(parts.end() - 2);
  EXPECT_TRUE(is_refused(joined(parts), "lacks a restart marker"));
}

using LabelFiles = Cli;

TEST_F(LabelFiles, GetAWarningUnlessTheyAreValidUnicode) {
  const auto run = [&](const std::string& labels) {
    return tilefold({"run", write("same.onnx", identity_model()), "--input",
                     write("scores", npy("(2,)", {1, 2})), "--labels", write("names", labels)});
  };
  for (const std::string& valid : {"é\nb"s, "\xef\xbb\xbfé\r\nb\r\n"s, "\xff\xfe\xe9\0\n\0b\0"s}) {
    const Outcome outcome = run(valid);
    EXPECT_TRUE(contains(outcome.out, {"  é\n", "  b\n"}));
    EXPECT_EQ(outcome.err, "");
  }
  // Latin-1, an encoded surrogate, and UTF-16 with half of a pair or of a unit.
  const std::vector<std::pair<std::string, std::string>> invalid{{"\xe9t\xe9\nb", "\\xe9t\\xe9"},
                                                                 {"\xed\xa0\x80\nb", "\\xed\\xa0\\x80"},
                                                                 {"\xff\xfe\x3d\xd8\n\0b\0"s, "\ufffd"},
                                                                 {"\xfe\xff\0a\0\n\0b\0"s, "  a\n"}};
  for (const auto& [file, shown] : invalid) {
    const Outcome outcome = run(file);
    EXPECT_TRUE(failed(outcome, {"warning", "'names' is not valid Unicode"}, 0));
    EXPECT_TRUE(contains(outcome.out, {shown, "  b\n"}));
  }
}

}  // namespace
}  // namespace tilefold::test
