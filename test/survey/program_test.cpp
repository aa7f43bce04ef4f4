// The real program, as a user runs it.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <functional>
#include <nlohmann/json.hpp>

#include "core/platform.hpp"
#include "input/files.hpp"
#include "mock_folder.hpp"
#include "support/builder.hpp"
#include "survey/host.hpp"
#include "survey/statistics.hpp"
#include "survey/timing.hpp"

namespace tilefold::bench {
namespace {

const std::string fashion = TILEFOLD_SOURCE_DIR "/examples/fashion/model.onnx";

class SurveyProgram : public testing::Test {
 protected:
  /// Runs it in `folder`, calls `meanwhile` each millisecond, and returns its exit status or minus its
  /// signal.
  int run(const std::string& arguments, const std::function<void(pid_t)>& meanwhile = [](pid_t) {}) {
    const std::string command = "cd " + folder.path() + " && exec " TILEFOLD_SURVEY " " + arguments + " >" +
                                logs.path() + "/log 2>&1";
    const char* const words[] = {"sh", "-c", command.c_str(), nullptr};
    // A test that runs in the background inherits an ignored SIGINT.
    std::signal(SIGINT, SIG_DFL);
    pid_t child = 0;
    if (posix_spawnp(&child, "sh", nullptr, nullptr, const_cast<char* const*>(words), environ) != 0)
      return 127;
    int status = 0;
    for (; waitpid(child, &status, WNOHANG) == 0; pause_for(0.001)) meanwhile(child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }

  [[nodiscard]] bool printed(const std::string& words) const {
    return cli::path_exists(logs.path() + "/log") &&
           cli::read_file(logs.path() + "/log").find(words) != std::string::npos;
  }
  [[nodiscard]] nlohmann::json result() const {
    return nlohmann::json::parse(cli::read_file(folder.path() + "/out.json"));
  }
  [[nodiscard]] std::size_t files() const { return cli::list_folder(folder.path()).size(); }

  MockFolder folder;
  MockFolder logs;
};

TEST_F(SurveyProgram, NeverReplacesAnEarlierSurveyUnasked) {
  for (int i = 0; i < 3; ++i) ASSERT_EQ(run("--short --only peak --threads 1"), 0);
  EXPECT_EQ(files(), 3U);
}

TEST_F(SurveyProgram, RefusesBadRequestsBeforeMeasuring) {
  folder.write(".", {{"file", "text"}});
  for (const auto& [arguments, words] : std::initializer_list<std::pair<const char*, const char*>>{
           {"--output .", "it is a folder"},
           {"--output file/out.json",
            "cannot write in the folder 'file': Not a directory. Name another place with --output"},
           {"--shape 1x2", "but no model"},
           {"--shape image=1x2 " TILEFOLD_SOURCE_DIR "/examples/fashion/model.onnx",
            "no model has that input"},
           {"--output file file", "it is one of the models"},
           {"--seconds nan", "--seconds"},
           {"--threads -1", "threads"},
           {"--isa abacus", "abacus"},
           {"--only everything", "everything"},
           {"--only models", "nothing to measure"},
           {"--only peak file", "--only leaves them out"}}) {
    EXPECT_EQ(run(arguments), 1) << arguments;
    EXPECT_TRUE(printed(words)) << arguments;
    EXPECT_FALSE(printed("pass 1")) << arguments;
  }
  EXPECT_EQ(files(), 1U);
}

TEST_F(SurveyProgram, ABrokenModelIsNamedAndNamesStayText) {
  std::filesystem::copy(fashion, folder.path() + "/good\x1b\xff.onnx");
  EXPECT_EQ(run("--short --only models --output out.json --label 'a\"\nb' 'bad\x1b.onnx' good*"), 1);
  EXPECT_TRUE(printed("leaving out 'bad\\x1b.onnx'"));
  EXPECT_FALSE(printed("\x1b"));
  nlohmann::json survey = result();
  EXPECT_EQ(survey["label"], "a\"\\x0ab");
  EXPECT_EQ(survey["models"][0]["name"], "bad\\x1b");
  EXPECT_TRUE(survey["models"][0].contains("error"));
  EXPECT_EQ(survey["models"][1]["name"], "good\\x1b\\xff");
  EXPECT_GT(survey["models"][1]["ms"]["median"], 0);
}

TEST_F(SurveyProgram, ModelsOfOneNameStayApart) {
  for (const char* name : {"/net.onnx", "/net.copy"}) std::filesystem::copy(fashion, folder.path() + name);
  ASSERT_EQ(run("--short --only models --threads 1 --output out.json net.onnx net.copy net.onnx " + fashion),
            0);
  nlohmann::json survey = result();
  std::vector<std::string> names;
  for (nlohmann::json& model : survey["models"]) {
    if (model["precision"] == "float32") names.push_back(model["name"]);
  }
  EXPECT_EQ(names, (std::vector<std::string>{"net.onnx", "net.copy", "fashion"}));
}

TEST_F(SurveyProgram, CtrlCLeavesNoFile) {
  const auto interrupt = [&](pid_t child) {
    if (printed("pass 1")) kill(child, SIGINT);
  };
  EXPECT_EQ(run("--only peak --threads 1", interrupt), -SIGINT);
  EXPECT_EQ(files(), 0U);
}

TEST_F(SurveyProgram, AFullRunHasIntervals) {
  ASSERT_EQ(run("--only peak --threads 1 --seconds 1 --output out.json"), 0);
  nlohmann::json survey = result();
  EXPECT_GT(survey["passes"], 1);
  EXPECT_EQ(survey["confidence"], *confidence(survey["passes"]));
  nlohmann::json& gops = survey["peak"][0]["gops"];
  EXPECT_LT(gops["low"], gops["median"]);
  EXPECT_LT(gops["median"], gops["high"]);
}

TEST_F(SurveyProgram, TheDefaultThreadsAreNotTheLibrarys) {
  setenv("OMP_NUM_THREADS", "37", 1);
  const int status = run("--short --only peak --output out.json");
  unsetenv("OMP_NUM_THREADS");
  ASSERT_EQ(status, 0);
  EXPECT_EQ(result()["peak"].back()["threads"], find_cores(allowed_cores()).usable);
}

TEST_F(SurveyProgram, ABoardThatReportsNoCachesGetsAWarningAndNoL3) {
  const MockFolder sysfs;
  ASSERT_EQ(run("--short --only bandwidth --threads 1 --output out.json --sysfs " + sysfs.path()), 0);
  nlohmann::json survey = result();
  EXPECT_EQ(survey["machine"]["l3"], 0);
  EXPECT_EQ(survey["warnings"][0]["kind"], "caches");
  for (nlohmann::json& row : survey["bandwidth"]) EXPECT_NE(row["level"], "L3");
}

/// The counter of a package that takes 1 W, and 100 W more for each core that a process keeps busy. It is a
/// pipe that answers each reader, so no reading is stale, however long this process waits for a core.
class LiveCounter {
 public:
  LiveCounter() {
    sysfs.write("class/powercap/intel-rapl:0", {{"name", "package-0"}});
    replace_pipe();
  }

  void answer(pid_t process) {
    const int pipe = open(path_.c_str(), O_WRONLY | O_NONBLOCK);
    if (pipe < 0) return;  // nobody is reading
    replace_pipe();        // or this reader could get the next answer too
    clockid_t clock{};
    timespec busy{};
    if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &busy);
    const double busy_seconds = static_cast<double>(busy.tv_sec) + 1e-9 * static_cast<double>(busy.tv_nsec);
    dprintf(pipe, "%.0f\n", 1e6 * (now() - start_ + 100 * busy_seconds));
    close(pipe);
  }

  MockFolder sysfs;

 private:
  void replace_pipe() const {
    const std::string draft = sysfs.path() + "/pipe";
    ASSERT_EQ(mkfifo(draft.c_str(), S_IRUSR | S_IWUSR), 0);
    std::filesystem::rename(draft, path_);
  }

  std::string path_ = sysfs.path() + "/class/powercap/intel-rapl:0/energy_uj";
  double start_ = now();
};

TEST_F(SurveyProgram, ACounterThatFollowsTheLoadGivesJoules) {
  LiveCounter counter;
  const std::string arguments = "--short --only models --threads 1 --output out.json --sysfs ";
  ASSERT_EQ(
      run(arguments + counter.sysfs.path() + " " + fashion, [&](pid_t child) { counter.answer(child); }), 0);
  nlohmann::json survey = result();
  ASSERT_EQ(survey["energy"]["counters"], nlohmann::json::array({"package-0"})) << survey["energy"];
  EXPECT_GT(survey["energy"]["idle_watts"]["median"], 0);
  EXPECT_GT(survey["models"][0]["joules"]["median"], 0);
  EXPECT_TRUE(printed("Energy is from package-0."));

  ASSERT_EQ(run(arguments + logs.path() + " " + fashion), 0);
  EXPECT_EQ(result()["models"][0]["joules"], nullptr) << "there is no counter";
}

TEST_F(SurveyProgram, FreeAxesThatAreSetToOneAreNamed) {
  const auto save = [&](const char* name, float offset) {
    test::Builder graph;
    const test::Name x = graph.input(graph.random({1, 1}), {-1, -1});
    const test::Name index = graph.op("Cast", {graph.op("Add", {x, graph.scalar(offset)})}, {{"to", 7}});
    graph.output(graph.op("Gather", {x, index}, {{"axis", 1}}));
    std::ofstream(folder.path() + name) << graph.file();
  };
  save("/any.onnx", 0);
  save("/wide.onnx", 5);  // needs six columns
  const std::string arguments =
      "--short --only models --threads 1 --output out.json any.onnx wide.onnx " + fashion;
  EXPECT_EQ(run(arguments), 1);
  nlohmann::json survey = result();
  EXPECT_TRUE(survey["models"][0].value("error", "").ends_with("were set to 1: give --shape."));
  EXPECT_NE(survey["warnings"].dump().find("'any' is timed on a shape"), std::string::npos);
  EXPECT_FALSE(printed("'fashion' is timed")) << "only its batch is free";
  EXPECT_EQ(run(arguments + " --shape x0=1x6"), 0);
  EXPECT_FALSE(printed("--shape"));
}

}  // namespace
}  // namespace tilefold::bench
