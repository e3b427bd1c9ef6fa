// Compiles kernels for the host, with the compiler that built this.

#include <nvrtc.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "double.h"

struct _nvrtcProgram {  // NOLINT(bugprone-reserved-identifier)
  std::string source;
  std::string log;
  std::string image;
};

namespace {

std::string content(const std::filesystem::path& path) {
  return (std::stringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

std::string with_entries(const std::string& source) {
  constexpr std::string_view start = "\nKERNEL void ";
  std::string text = source;
  for (auto at = source.find(start); at != std::string::npos; at = source.find(start, at)) {
    at += start.size();
    text += "\nENTRY(" + source.substr(at, source.find('(', at) - at) + ")";
  }
  return text;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = *minor = 0;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = 2;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* known) {
  known[0] = static_cast<int>(cuda_double::setting("DOUBLE_OLDEST", 80));
  known[1] = static_cast<int>(cuda_double::setting("DOUBLE_NEWEST", 90));
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int /*count*/, const char* const* /*headers*/,
                               const char* const* /*names*/) {
  *program = new _nvrtcProgram{source};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  *program = nullptr;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  std::string line = "//";
  for (int i = 0; i < count; ++i) line += std::string(" ") + options[i];
  if (const char* const kept = std::getenv("DOUBLE_SOURCES")) {
    std::ofstream(std::filesystem::path(kept) /
                  std::to_string(std::hash<std::string>()(program->source)))
        << line << "\n"
        << program->source;
  }
  std::string folder = std::filesystem::temp_directory_path() / "double-XXXXXX";
  cuda_double::require(::mkdtemp(folder.data()) != nullptr, "there is a temporary folder");
  std::ofstream(folder + "/a.cpp") << with_entries(program->source);
  const std::string command =
      "cd '" + folder +
      "' && '" DOUBLE_COMPILER
      "' -std=c++17 -O1 -w -ffp-contract=off -fno-strict-aliasing "
      "-U_FORTIFY_SOURCE -shared -fPIC -fvisibility=hidden -include '" DOUBLE_SHIM
      "' a.cpp -o a.so 2> log";
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  const std::string library = content(folder + "/a.so");
  const cuda_double::ImageHeader header{.size = library.size()};
  program->image = std::string(reinterpret_cast<const char*>(&header), sizeof(header)) + library;
  program->log = content(folder + "/log");
  std::filesystem::remove_all(folder);
  return status == 0 ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* size) {
  *size = program->log.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  std::memcpy(log, program->log.c_str(), program->log.size() + 1);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, std::size_t* size) {
  *size = program->image.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* image) {
  program->image.copy(image, program->image.size());
  return NVRTC_SUCCESS;
}

/// There is none for a card that is newer than the compiler.
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* size) {
  cuda_double::require(cuda_double::setting("DOUBLE_NEWEST", 90) == 90,
                       "a binary is for a known card");
  return nvrtcGetPTXSize(program, size);
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image) {
  return nvrtcGetPTX(program, image);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
