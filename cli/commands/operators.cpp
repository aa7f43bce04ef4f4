#include <set>

#include <tilefold/model.hpp>

#include "commands/commands.hpp"
#include "error.hpp"
#include "output/text.hpp"

namespace tilefold::cli {

void operators(const Arguments& arguments) {
  std::set<std::string> names;
  for (const std::string& path : arguments.models) {
    const Model model = unwrap(Model::load(path, {.ignore_packing = true}));
    if (!model.unsupported().empty())
      fail(quote(path) + " has unsupported operators:\n  " + join(model.unsupported(), "\n  "));
    names.insert(model.operators().begin(), model.operators().end());
  }
  print_line(join({names.begin(), names.end()}, ","));
}

}  // namespace tilefold::cli
