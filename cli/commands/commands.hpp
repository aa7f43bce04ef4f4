// Each command prints its result, and throws if it fails.
#pragma once

#include "arguments.hpp"

namespace tilefold::cli {

void run(const Arguments& arguments);
void bench(const Arguments& arguments);
void generate(const Arguments& arguments);
void pack(const Arguments& arguments);
void calibrate(const Arguments& arguments);
void check(const Arguments& arguments);
void inspect(const Arguments& arguments);
void operators(const Arguments& arguments);
void cpu(const Arguments& arguments);

}  // namespace tilefold::cli
