// The table in docs/operators.md comes from the registry. TILEFOLD_UPDATE_DOCS=1 makes this test rewrite it.
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <tuple>

#include "ops/registry.hpp"

namespace tilefold::test {
namespace {

std::string operator_table() {
  std::map<std::tuple<std::string_view, int, int>, std::string> rows;
  for (const Definition& definition : all_definitions()) {
    std::string& names = rows[{definition.domain.view(), definition.opsets.least, definition.opsets.most}];
    names += concat(names.empty() ? "`" : ", `", definition.name.view(), "`");
  }
  std::string table = "| Domain | Opsets | Operators |\n|---|---|---|\n";
  for (const auto& [key, names] : rows) {
    const auto& [domain, least, most] = key;
    table += concat("| ", domain.empty() ? "ai.onnx" : domain, " | ", least,
                    most == least ? "" : concat(" to ", most), " | ", names, " |\n");
  }
  return table;
}

TEST(OperatorTable, IsUpToDate) {
  const std::string path = TILEFOLD_SOURCE_DIR "/docs/operators.md";
  const std::string opening = "<!-- Generated from src/ops/registry.cpp. -->\n";
  std::stringstream stream;
  stream << std::ifstream(path).rdbuf();
  std::string manual = stream.str();
  ASSERT_NE(manual.find(opening), std::string::npos);
  const std::size_t begin = manual.find(opening) + opening.size();
  const std::size_t size = manual.find("\n\n", begin) + 1 - begin;
  if (std::getenv("TILEFOLD_UPDATE_DOCS") != nullptr) {
    ASSERT_TRUE(std::ofstream(path) << manual.replace(begin, size, operator_table()) << std::flush);
    return;
  }
  EXPECT_EQ(manual.substr(begin, size), operator_table())
      << "To rewrite the table: TILEFOLD_UPDATE_DOCS=1 ctest --test-dir build/release -R OperatorTable";
}

}  // namespace
}  // namespace tilefold::test
