// The list of a suite's tests that are known not to pass. Besides comments, its lines are:
//
//   refused GROUP/TEST: PART OF THE ERROR    allows that error, and never a wrong answer
//   faulty GROUP/TEST: PART OF THE FINDING   allows a difference too, where the test's own data is at fault
//   floor PERCENT                            the least share of all the tests that must pass
#pragma once

#include <map>
#include <string>
#include <vector>

#include "backend/verdict.hpp"

namespace tilefold::test {

/// By "group/test".
using Verdicts = std::map<std::string, Verdict>;

class Excuses {
 public:
  /// Throws if the file is missing or malformed.
  explicit Excuses(std::string path);

  /// A line for each failure without an excuse, each excuse that does not apply, and a floor that is missed.
  [[nodiscard]] std::vector<std::string> objections(const Verdicts& verdicts) const;

  /// Drops the excuses that do not apply, lists the other refusals, and rewrites the file. It never excuses a
  /// wrong answer or a crash.
  void update(const Verdicts& verdicts);

 private:
  struct Line {
    std::string text;
    std::string test{};  ///< empty unless the line is an excuse
    std::string finding{};
    bool faulty = false;

    [[nodiscard]] bool is_stale(const Verdicts& verdicts) const;
  };

  void add(const std::string& text);
  [[nodiscard]] bool excuses(const std::string& test, const Verdicts& verdicts) const;

  std::string path_;
  std::vector<Line> lines_;
  int floor_ = 0;
};

}  // namespace tilefold::test
