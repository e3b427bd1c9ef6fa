#include "device/gpu/cuda_compiler.h"

#include <random>

#include "base/bytes.h"
#include "base/error.h"
#include "base/file.h"
#include "base/process/system.h"
#include "codec/checksum.h"
#include "device/gpu/cuda_api.h"

namespace voxmill::gpu::cuda {
namespace {

void check_nvrtc(int status) {
  if (status != 0) fail(ErrorKind::io, "NVRTC failed (error {}). Pass `device=cpu`.", status);
}

/// A card that is newer than the compiler gets code that its driver translates.
std::string choose_target(int capability) {
  int count = 0;
  check_nvrtc(nvrtc().nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check_nvrtc(nvrtc().nvrtcGetSupportedArchs(known.data()));
  std::erase_if(known, [&](int other) { return other > capability; });
  if (known.empty()) {
    fail(ErrorKind::unsupported,
         "this NVRTC no longer compiles for sm_{}. Name the folder of an older one in "
         "VOXMILL_GPU_LIBRARIES.",
         capability);
  }
  const int best = std::ranges::max(known);
  return fmt::format("{}_{}", best == capability ? "sm" : "compute", best);
}

std::string fetch(Unit unit, int (*get_size)(Unit, Size*), int (*get)(Unit, char*)) {
  Size size = 0;
  check_nvrtc(get_size(unit, &size));
  std::string text(size, '\0');
  check_nvrtc(get(unit, text.data()));
  return text;
}

std::string compile(const std::string& source, std::span<const char* const> options,
                    bool is_binary) {
  const Nvrtc& calls = nvrtc();
  Unit unit = nullptr;
  check_nvrtc(calls.nvrtcCreateProgram(&unit, source.c_str(), "voxmill.cu", 0, nullptr, nullptr));
  const std::unique_ptr<Unit, int (*)(Unit*)> owner(&unit, calls.nvrtcDestroyProgram);
  if (calls.nvrtcCompileProgram(unit, static_cast<int>(options.size()), options.data()) != 0) {
    const std::string log = fetch(unit, calls.nvrtcGetProgramLogSize, calls.nvrtcGetProgramLog);
    fail(ErrorKind::io, "NVRTC cannot compile a kernel. Pass `device=cpu`. It says: {}",
         trim(log.substr(0, log.find('\0'))));
  }
  return is_binary ? fetch(unit, calls.nvrtcGetCUBINSize, calls.nvrtcGetCUBIN)
                   : fetch(unit, calls.nvrtcGetPTXSize, calls.nvrtcGetPTX);
}

/// The file that caches the code of this key. It is empty if the user has no cache folder.
Path cache_file(const std::string& key) {
  const Path cache = environment("XDG_CACHE_HOME");
  const Path folder = cache.empty() ? Path(environment("HOME")) / ".cache" : cache;
  if (!folder.is_absolute()) return {};
  return folder / "voxmill/cuda" / fmt::format("{:016x}", std::hash<std::string>()(key));
}

// A file holds the whole key, the code's checksum, and the code. Without the cache all still works.

std::string stamp(std::string_view code) {
  return fmt::format("{:08x}", checksum_crc32c(bytes_of(code)));
}

std::string recall(const Path& path, const std::string& key) {
  try {
    const std::string text = File::open(path).read_start(64 * mebibyte);
    std::string code = text.substr(std::min(key.size() + 8, text.size()));
    if (text.starts_with(key + stamp(code))) return code;
    return {};
  } catch (const Error&) {
    return {};
  }
}

void remember(const Path& path, const std::string& key, const std::string& code) {
  const Path partial = fmt::format("{}.{:08x}", path.native(), std::random_device()());
  try {
    write_text(partial, key + stamp(code) + code);
    move_path(partial, path);
  } catch (const Error&) {
    std::error_code ignored;
    std::filesystem::remove(partial, ignored);
  }
}

}  // namespace

void check_capability(int capability) {
  choose_target(capability);
}

std::string compile_module(const std::string& source, int capability) {
  const std::string target = choose_target(capability);
  const std::string architecture = "--gpu-architecture=" + target;
  // A fused multiply-add where the source has none would round otherwise than the CPU does.
  const std::array options{architecture.c_str(), "--fmad=false", "--std=c++17",
                           "--disable-warnings"};
  std::array<int, 2> version{};
  check_nvrtc(nvrtc().nvrtcVersion(&version[0], &version[1]));
  const std::string key = fmt::format("{} {}\n{}", version, fmt::join(options, " "), source);
  const Path path = cache_file(key);
  std::string code = recall(path, key);
  if (!code.empty()) return code;
  code = compile(source, options, target.starts_with("sm"));
  if (!path.empty()) remember(path, key, code);
  return code;
}

}  // namespace voxmill::gpu::cuda
