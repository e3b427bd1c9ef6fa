#pragma once

#include <string>
#include <vector>

// Include this before any Highway header. On x86 it leaves AVX-512, AVX2, and SSE2 for the few
// machines that have neither. The later variants of AVX-512 add nothing that we use, and SVE's
// vectors cannot be held in arrays.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | (HWY_AVX3 - 1) | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)

namespace voxmill::cpu {

/// The instruction sets that both this build and this machine have, best first.
std::vector<std::string> simd_targets();

/// Makes all kernels use the named instruction set, for tests. An empty name restores the best.
void force_simd_target(const std::string& name);

}  // namespace voxmill::cpu
