# cmake -DSOURCE=FOLDER -DOUTPUT=FILE -P commit.cmake: defines `source_commit`, and touches the file only if that changes.
set(commit "")
if(EXISTS "${SOURCE}/.git")
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=* WORKING_DIRECTORY "${SOURCE}"
    OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT
  "namespace tilefold::bench {\nextern const char* const source_commit = \"${commit}\";\n}\n")
