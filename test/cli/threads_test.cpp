// What the environment does to the default threads. OpenMP reads it as the program starts.
#include <nlohmann/json.hpp>

#include "cli/fixture.hpp"

namespace tilefold::test {
namespace {

TEST_F(Cli, DefaultThreadsHeedOpenMpsCountButNotItsPinning) {
  const auto threads_after = [&](const std::string& exports) {
    const Outcome outcome = tilefold({"run", fashion_model, "--input", fashion_sample, "--json"},
                                     "unset OMP_NUM_THREADS; export " + exports);
    return nlohmann::json::parse(outcome.out).at("threads").get<int>();
  };
  EXPECT_EQ(threads_after("OMP_NUM_THREADS=3"), 3);
  const int usual = threads_after("OMP_PROC_BIND=false");
  for (const char* pinning : {"OMP_PROC_BIND=true", "OMP_PROC_BIND=spread OMP_PLACES=threads"})
    EXPECT_EQ(threads_after(pinning), usual) << pinning;
}

}  // namespace
}  // namespace tilefold::test
