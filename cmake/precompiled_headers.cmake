# Most of the time that a small file takes to compile goes on the standard headers, and on GoogleTest's.
set(headers algorithm array cmath cstring functional map memory mutex numeric optional span sstream string vector)
list(TRANSFORM headers REPLACE ".+" "<\\0>")

target_precompile_headers(tilefold PRIVATE ${headers})
if(TARGET tilefold_cli)
  target_precompile_headers(tilefold_cli PRIVATE ${headers} <filesystem>)
  # These are compiled at another level of optimisation.
  set_source_files_properties(cli/arguments.cpp cli/reports.cpp TARGET_DIRECTORY tilefold_cli
    PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()
if(TARGET kernels_test)
  target_precompile_headers(kernels_test PRIVATE ${headers} <gtest/gtest.h>)
endif()
