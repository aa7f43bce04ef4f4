#pragma once

#include "input/jpeg_scan.hpp"

namespace tilefold::cli {

/// The tables of ITU T.81, annex K.3, by the byte that names each in a file: its class (0 for DC, 1 for AC)
/// in the high half, and its number (0 for luminance, 1 for chrominance) in the low. Empty for any other
/// name.
HuffmanTable standard_huffman_table(unsigned name);

}  // namespace tilefold::cli
