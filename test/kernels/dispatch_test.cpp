#include <cstdlib>
#include <set>

#include <tilefold/cpu.hpp>

#include "kernels/cases.hpp"

namespace tilefold::test {
namespace {

TEST(Dispatch, ListsDistinctTablesFromTheBestDownToScalar) {
  const std::vector<std::string> names = isa_names();
  EXPECT_EQ(names.back(), "scalar");
  EXPECT_EQ(std::set(names.begin(), names.end()).size(), names.size());
  EXPECT_EQ(select_kernels().isa, names.front());
  for (const std::string& name : names) EXPECT_EQ(select_kernels(name).isa, name);
}

TEST(Dispatch, NamesAnUnknownIsaAndTheKnownOnes) {
  const std::string message = error_of([] { select_kernels("mmx"); });
  EXPECT_TRUE(mentions(message, "mmx"));
  EXPECT_TRUE(mentions(message, "scalar"));
}

// Without this, an emulated run that fell back to scalar kernels would pass.
TEST(Dispatch, ChoosesTheIsaThatTheEnvironmentExpects) {
  const char* expected = std::getenv("TILEFOLD_EXPECT_ISA");
  if (expected == nullptr) GTEST_SKIP() << "TILEFOLD_EXPECT_ISA is not set";
  const std::string chosen = select_kernels().isa;
  EXPECT_TRUE(chosen.starts_with(expected)) << "chose " << chosen << ", not " << expected;
  if (const char* lanes = std::getenv("TILEFOLD_EXPECT_LANES")) {
    EXPECT_EQ(std::to_string(select_kernels().lanes), lanes);
  }
}

TEST(Dispatch, CpuInfoAgreesWithTheTables) {
  const auto info = cpu_info();
  ASSERT_TRUE(info) << info.error();
  EXPECT_EQ(info->available, isa_names());
  EXPECT_EQ(info->isa, info->available.front());
  EXPECT_GE(info->cores, 1);
  EXPECT_GE(info->l1_bytes, 1024U);
}

}  // namespace
}  // namespace tilefold::test
