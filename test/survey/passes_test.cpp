// A survey's passes and its file, with a made-up clock and made-up sensors.
#include "survey/passes.hpp"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "core/platform.hpp"
#include "microkernels/dispatch.hpp"
#include "mock_board.hpp"
#include "survey/blis.hpp"
#include "survey/survey.hpp"

namespace tilefold::bench {
namespace {

class SurveyPasses : public testing::Test {
 protected:
  SurveyPasses() {
    survey.clock = [this] { return board.seconds; };
    board.add_zone("intel-rapl:0", "package-0", MockBoard::steady(20, 10));
    survey.meter = board.meter();
  }

  /// A visit that takes one slice of the made-up clock.
  void add_row(const std::string& name, const std::function<void(Row&)>& more) {
    survey.visits.push_back({name, 1, [=, this] {
                               Row& row = survey.results.row("rows", {{"name", name}});
                               std::vector<double>& samples = row.samples["slice"];
                               more(row);
                               samples.push_back(survey.slice);
                               board.seconds += survey.slice;
                             }});
  }

  nlohmann::json file() {
    run_passes(survey, 100, [] {});
    return nlohmann::json::parse(json_of(survey.results));
  }

  MockBoard board;
  SurveySettings settings;
  Survey survey{settings, select_kernels(), {1}, 300e3, 1 << 30};
};

TEST_F(SurveyPasses, EveryModelAndConvolutionGetsTheJoulesAboveIdle) {
  settings.is_short = true;
  settings.models = {TILEFOLD_SOURCE_DIR "/examples/fashion/model.onnx"};
  add_convolutions(survey);
  add_models(survey);
  nlohmann::json result = file();
  EXPECT_EQ(result["energy"]["counters"], nlohmann::json{"package-0"});
  EXPECT_EQ(result["energy"]["note"], "");
  EXPECT_NEAR(result["energy"]["idle_watts"]["median"], 20, 1e-6);
  for (const char* table : {"convolutions", "models"}) {
    ASSERT_FALSE(result[table].empty());
    for (nlohmann::json& row : result[table]) EXPECT_NEAR(row["joules"]["median"], 10 * 0.002, 1e-9);
  }
}

TEST_F(SurveyPasses, EnergyTakesNoTimeFromTheSlices) {
  add_row("work", [&](Row& row) {
    for (int i = 0; i < 50; ++i) survey.sample_energy(row, true, [] {});
  });
  const double start = board.seconds;
  EXPECT_NEAR(file()["rows"][0]["slice"]["median"], 100.0 / Schedule::wanted_passes, 0.5);
  EXPECT_NEAR(board.seconds - start, 100 + 10 * 51 * 0.2, 3) << "ten passes measure energy";
}

TEST_F(SurveyPasses, AStalledCounterCostsOnlyItsOwnSamples) {
  const auto add = [&](const char* name, std::size_t bad_passes, int stalls) {
    add_row(name, [=, this](Row& row) {
      board.stalls = survey.pass < bad_passes ? stalls : 0;
      survey.sample_energy(row, true, [] {});
      board.stalls = 0;
    });
  };
  add("measured again", 10, 1);
  add("eight are left", 2, 100);
  add("seven are left", 3, 100);
  nlohmann::json result = file();
  EXPECT_NEAR(result["rows"][0]["joules"]["low"], 0.02, 1e-9);
  EXPECT_NEAR(result["rows"][1]["joules"]["low"], 0.02, 1e-9);
  EXPECT_TRUE(result["rows"][2]["joules"].is_null());
  EXPECT_NEAR(result["confidence"], 1 - 2.0 / 256, 1e-9) << "that of eight samples";
  EXPECT_NE(survey.results.energy_note.find("stalled"), std::string::npos);
}

TEST_F(SurveyPasses, AVisitThatThrowsIsDroppedAndTheRestGoOn) {
  add_row("bad", [&](Row&) {
    if (survey.pass >= 2) throw std::runtime_error("no memory");
  });
  add_row("good", [](Row&) {});
  nlohmann::json result = file();
  ASSERT_EQ(result["rows"].size(), 1U);
  EXPECT_EQ(result["rows"][0]["name"], "good");
  EXPECT_GE(result["passes"], Schedule::wanted_passes);
  EXPECT_EQ(result["warnings"][0]["text"], "Part of 'bad' failed, and was dropped: no memory");
}

TEST_F(SurveyPasses, OnlyWorkForOneThreadIsPinned) {
  const std::vector<int> all = allowed_cores();
  survey.cores.fastest = {all.back()};
  survey.thread_counts = {1, 2};
  std::vector<std::vector<int>> seen;
  survey.add_visits("", 1, [&](int) { seen.push_back(allowed_cores()); });
  for (const Visit& visit : survey.visits) visit.run();
  EXPECT_EQ(seen, (std::vector{survey.cores.fastest, all}));
}

TEST_F(SurveyPasses, BlisIsLeftOutWhereMemoryIsShort) {
  if (blis_kernels().empty()) GTEST_SKIP() << "this build has no BLIS";
  survey.memory = 20 << 20;
  add_gemm(survey);
  survey.visits[0].run();
  const std::string text = json_of(survey.results);
  EXPECT_NE(text.find("BLIS is left out"), std::string::npos);
  EXPECT_NE(text.find(R"("variant": "planned")"), std::string::npos);
  EXPECT_EQ(text.find(R"("variant": "blis")"), std::string::npos);
}

TEST_F(SurveyPasses, AFileThatCannotBeWrittenIsPrintedAfterTheSummary) {
  settings.output = board.sysfs.path() + "/out.json";
  const Destination destination(settings, "");
  board.sysfs.write("out.json", {});  // a folder takes its place
  survey.results.warn("busy", "Busy.");
  testing::internal::CaptureStdout();
  const int status = deliver(survey.results, destination);
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "Warning: Busy.\n" + json_of(survey.results));
  EXPECT_EQ(status, 1);
}

}  // namespace
}  // namespace tilefold::bench
