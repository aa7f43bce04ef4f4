#include "backend/excuses.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <utility>

#include "core/error.hpp"

namespace tilefold::test {
namespace {

std::string line_for(const std::string& test, const Verdict& verdict) {
  constexpr const char* names[] = {"passed", "refused", "wrong", "crashed"};
  return concat(names[static_cast<int>(verdict.outcome)], " ", test, ": ", verdict.finding);
}

}  // namespace

bool Excuses::Line::is_stale(const Verdicts& verdicts) const {
  if (test.empty()) return false;
  const auto found = verdicts.find(test);
  if (found == verdicts.end()) return true;
  const Verdict& verdict = found->second;
  const bool allowed = verdict.outcome == Outcome::refused || (faulty && verdict.outcome == Outcome::wrong);
  return !allowed || verdict.finding.find(finding) == std::string::npos;
}

Excuses::Excuses(std::string path) : path_(std::move(path)) {
  std::ifstream file(path_);
  require(file.is_open(), "cannot read ", path_);
  for (std::string text; std::getline(file, text);) add(text);
}

void Excuses::add(const std::string& text) {
  Line& line = lines_.emplace_back(Line{text});
  if (text.empty() || text.starts_with('#')) return;
  std::istringstream words(text);
  std::string kind;
  words >> kind;
  if (kind == "floor" && words >> floor_) return;
  line.faulty = kind == "faulty";
  std::getline(words >> line.test >> std::ws, line.finding);
  require((line.faulty || kind == "refused") && line.test.size() > 1 && line.test.ends_with(':') &&
              !line.finding.empty(),
          path_, " has the bad line ", quote(text));
  line.test.pop_back();
}

bool Excuses::excuses(const std::string& test, const Verdicts& verdicts) const {
  return std::ranges::any_of(lines_,
                             [&](const Line& line) { return line.test == test && !line.is_stale(verdicts); });
}

std::vector<std::string> Excuses::objections(const Verdicts& verdicts) const {
  std::vector<std::string> found;
  Index passes = 0;
  for (const auto& [test, verdict] : verdicts) {
    if (verdict.outcome == Outcome::passed) {
      ++passes;
    } else if (!excuses(test, verdicts)) {
      found.push_back(line_for(test, verdict));
    }
  }
  for (const Line& line : lines_) {
    if (line.is_stale(verdicts)) found.push_back("this excuse no longer applies: " + line.text);
  }
  if (100 * passes < floor_ * std::ssize(verdicts)) {
    found.push_back(concat("fewer than ", floor_, "% of the tests pass"));
  }
  return found;
}

void Excuses::update(const Verdicts& verdicts) {
  std::erase_if(lines_, [&](const Line& line) { return line.is_stale(verdicts); });
  for (const auto& [test, verdict] : verdicts) {
    if (verdict.outcome == Outcome::refused && !excuses(test, verdicts)) add(line_for(test, verdict));
  }
  std::ofstream file(path_);
  for (const Line& line : lines_) file << line.text << '\n';
  require(file.flush().good(), "cannot write ", path_);
}

}  // namespace tilefold::test
