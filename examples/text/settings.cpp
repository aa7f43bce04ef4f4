#include "text/settings.hpp"

#include <sstream>

bool read_flag(Settings& settings, std::string_view flag, const std::string& value) {
  const auto read = [&](std::string_view name, auto& number) {
    std::istringstream stream(value);
    return flag == name && !value.starts_with('-') && stream >> number && stream.eof();
  };
  tilefold::Sampling& sampling = settings.options.sampling;
  return read("--tokens", settings.tokens) || read("--top-k", sampling.top_k) ||
         (read("--top-p", sampling.top_p) && sampling.top_p > 0 && sampling.top_p <= 1) ||
         (read("--temperature", sampling.temperature) && sampling.temperature > 0) ||
         read("--repetition-penalty", sampling.repetition_penalty) || read("--seed", sampling.seed) ||
         read("--context", settings.options.plan.context) || read("--threads", settings.options.plan.threads);
}
