// A language model's folder, as onnxruntime-genai's builder or optimum's exporter wrote it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <tilefold/generator.hpp>

#include "generator/config_file.hpp"

namespace tilefold {

/// What the folder's JSON files say. Every failure throws an `Error` that names the file.
class ModelFolder {
 public:
  explicit ModelFolder(const std::string& path);

  [[nodiscard]] std::string model_path() const;
  /// The most positions that the model takes; the largest `Index` if it states no limit.
  [[nodiscard]] Index context_length() const;
  [[nodiscard]] std::vector<Token> end_tokens() const;

  /// These three are needed only where the graph leaves the axis free.
  [[nodiscard]] Index vocabulary_size() const;
  [[nodiscard]] Index key_value_heads() const;
  [[nodiscard]] Index head_size() const;

  /// The model's own name for an input or output such as "input_ids" or "logits".
  [[nodiscard]] std::string_view input_name(std::string_view usual) const;
  [[nodiscard]] std::string_view output_name(std::string_view usual) const;

  struct State {
    std::string output;  ///< the input's next value; empty if the input is no state
    bool keys_or_values = false;
  };
  [[nodiscard]] State state_of(const std::string& input) const;

 private:
  [[nodiscard]] bool has(std::string_view file) const;
  [[nodiscard]] std::string config_path() const;

  std::string path_;
  bool genai_;
  ConfigFile config_;
};

}  // namespace tilefold
