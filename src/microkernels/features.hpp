#pragma once

namespace tilefold {

/// The ISAs that both this CPU and its operating system support.
struct CpuFeatures {
  bool sse2 = false;
  bool avx2 = false;
  bool avx512 = false;
  bool neon = false;
  bool sve = false;
  bool rvv = false;
  bool vsx = false;
};

CpuFeatures detect_features();

}  // namespace tilefold
