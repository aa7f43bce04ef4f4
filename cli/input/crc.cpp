#include "input/crc.hpp"

// stb's PNG writer has the checksum that its reader skips. Being static, the rest of it is left out.
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#if __has_include(<stb/stb_image_write.h>)
#include <stb/stb_image_write.h>
#else
#include <stb_image_write.h>
#endif

namespace tilefold::cli {

std::uint32_t crc32(std::string_view bytes) {
  // It only reads them.
  auto* first = reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data()));
  return stbiw__crc32(first, static_cast<int>(bytes.size()));
}

}  // namespace tilefold::cli
