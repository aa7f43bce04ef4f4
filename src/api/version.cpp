#include <tilefold/version.h>

#define TILEFOLD_QUOTED(number) #number
#define TILEFOLD_DOTTED(a, b, c) TILEFOLD_QUOTED(a) "." TILEFOLD_QUOTED(b) "." TILEFOLD_QUOTED(c)

const char* tilefold_version() {
  return TILEFOLD_DOTTED(TILEFOLD_VERSION_MAJOR, TILEFOLD_VERSION_MINOR, TILEFOLD_VERSION_PATCH);
}
