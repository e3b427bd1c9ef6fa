// The least that a workload can cost: its codec calls and its reading, and nothing else.
//
//   voxmill_floor THREADS TASK...      prints the seconds that all the tasks took
//
// A task is one of
//   read FILE
//   blosc FILE CHUNK_BYTES TYPE_SIZE BLOCK_BYTES      compress each chunk of a file of plain chunks
//   zstd FILE CHUNK_BYTES                             the same with zstd alone
//   unzstd FOLDER CHUNK_BYTES                         read and decompress every file below a folder
//
// Plain chunks are loaded before the clock starts. It uses none of voxmill's code.

#include <blosc.h>
#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <functional>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

namespace {

namespace fs = std::filesystem;

struct Buffers {
  std::vector<char> in = std::vector<char>(std::size_t{16} << 20U);
  std::vector<char> out = in;
  ZSTD_CCtx* compressor = ZSTD_createCCtx();
  ZSTD_DCtx* decompressor = ZSTD_createDCtx();
};

using Piece = std::function<bool(Buffers&)>;

bool read_part(const fs::path& path, std::size_t offset, char* out, std::size_t size) {
  const int file = ::open(path.c_str(), O_RDONLY);
  const bool whole = std::cmp_equal(::pread(file, out, size, static_cast<off_t>(offset)), size);
  return ::close(file) == 0 && whole;
}

class Tasks {
 public:
  explicit Tasks(std::deque<std::string> words) : words_(std::move(words)) {
    while (!words_.empty()) {
      const std::string name = word();
      const fs::path path = word();
      if (name == "read") {
        add_reads(path);
      } else if (name == "unzstd") {
        add_decodes(path);
      } else {
        add_encodes(path, name == "blosc");
      }
    }
  }

  const std::vector<Piece>& pieces() const { return pieces_; }

 private:
  std::string word() {
    std::string first = words_.at(0);
    words_.pop_front();
    return first;
  }

  void add_reads(const fs::path& path) {
    constexpr std::size_t step = std::size_t{256} << 10U;
    for (std::size_t at = 0, size = fs::file_size(path); at < size; at += step) {
      pieces_.emplace_back([=](Buffers& own) {
        return read_part(path, at, own.in.data(), std::min(step, size - at));
      });
    }
  }

  void add_decodes(const fs::path& folder) {
    const std::size_t chunk = std::stoul(word());
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      if (!entry.is_regular_file()) continue;
      pieces_.emplace_back([chunk, path = entry.path(), size = entry.file_size()](Buffers& own) {
        return read_part(path, 0, own.in.data(), size) &&
               ZSTD_decompressDCtx(own.decompressor, own.out.data(), chunk, own.in.data(), size) ==
                   chunk;
      });
    }
  }

  void add_encodes(const fs::path& path, bool blosc) {
    const std::size_t chunk = std::stoul(word());
    const std::size_t type_size = blosc ? std::stoul(word()) : 0;
    const std::size_t block = blosc ? std::stoul(word()) : 0;
    std::vector<char>& plain = loaded_.emplace_back(fs::file_size(path));
    if (!read_part(path, 0, plain.data(), plain.size())) throw std::runtime_error("cannot read");
    for (std::size_t at = 0; at < plain.size(); at += chunk) {
      pieces_.emplace_back([=, in = plain.data() + at](Buffers& own) {
        char* const out = own.out.data();
        const std::size_t room = own.out.size();
        if (blosc)
          return blosc_compress_ctx(1, 1, type_size, chunk, in, out, room, "zstd", block, 1) > 0;
        return ZSTD_isError(ZSTD_compressCCtx(own.compressor, out, room, in, chunk, 1)) == 0;
      });
    }
  }

  std::deque<std::string> words_;
  std::deque<std::vector<char>> loaded_;
  std::vector<Piece> pieces_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) return 2;
  // As in voxmill: having freed a large block, glibc keeps the memory that Blosc takes in each
  // call.
  void* volatile block = std::malloc(std::size_t{3} << 20U);
  std::free(block);
  const Tasks tasks({argv + 2, argv + argc});
  std::vector<Buffers> buffers(std::stoul(argv[1]));
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> failed = false;
  const auto start = std::chrono::steady_clock::now();
  {
    std::vector<std::jthread> threads;
    threads.reserve(buffers.size());
    for (Buffers& own : buffers) {
      threads.emplace_back([&] {
        for (std::size_t i = next++; i < tasks.pieces().size(); i = next++) {
          if (!tasks.pieces()[i](own)) failed = true;
        }
      });
    }
  }
  std::printf("%f\n",
              std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return failed ? 1 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "voxmill_floor: %s\n", error.what());
  return 1;
}
