/* For C and C++ alike. Before 1.0, only a patch release keeps the API and the ABI. */
#pragma once

#include <tilefold/export.h>

#define TILEFOLD_VERSION_MAJOR 0
#define TILEFOLD_VERSION_MINOR 1
#define TILEFOLD_VERSION_PATCH 0

#ifdef __cplusplus
extern "C" {
#endif

/* That of the library in use, such as "0.1.0". The macros give that of the headers. */
TILEFOLD_API const char* tilefold_version(void);

#ifdef __cplusplus
}
#endif
