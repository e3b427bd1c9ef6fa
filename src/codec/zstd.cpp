#define ZSTD_STATIC_LINKING_ONLY  // This gives the estimates of memory, which every build exports.
#include <zstd.h>
#include <zstd_errors.h>

#include <new>

#include "base/error.h"
#include "codec/compressors.h"

namespace voxmill {
namespace {

/// Each thread keeps its contexts, whose tables cost more to allocate than a small chunk to code.
template <auto Create, auto Free>
auto* thread_context() {
  using Context = std::remove_pointer_t<decltype(Create())>;
  thread_local const std::unique_ptr<Context, decltype(Free)> context(Create(), Free);
  if (!context) throw std::bad_alloc();
  return context.get();
}

class Zstd final : public Codec {
 public:
  Zstd(int level, bool checksum) : level_(level), checksum_(checksum) {}

  Index encoded_bound(Index size) const override {
    return static_cast<Index>(ZSTD_compressBound(size));
  }

  Index working_bytes(Index size, bool encoding) const override {
    if (!encoding) return static_cast<Index>(ZSTD_estimateDCtxSize());
    return static_cast<Index>(ZSTD_estimateCCtxSize_usingCParams(ZSTD_getCParams(level_, size, 0)));
  }

  Index encode(ConstBytes in, Bytes out) const override {
    auto* const context = thread_context<ZSTD_createCCtx, ZSTD_freeCCtx>();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level_);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, checksum_ ? 1 : 0);
    const std::size_t size = ZSTD_compress2(context, out.data(), out.size(), in.data(), in.size());
    if (ZSTD_isError(size) != 0) {
      fail(ErrorKind::io, "zstd could not compress a chunk: {}.", ZSTD_getErrorName(size));
    }
    return static_cast<Index>(size);
  }

  Index decode(ConstBytes in, Bytes out) const override {
    // This call needs no content size in the frame, and takes several frames in a row.
    const std::size_t size = ZSTD_decompressDCtx(thread_context<ZSTD_createDCtx, ZSTD_freeDCtx>(),
                                                 out.data(), out.size(), in.data(), in.size());
    if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) fail_overfull("zstd", out);
    if (ZSTD_isError(size) != 0) fail_decoding("zstd", ZSTD_getErrorName(size));
    return static_cast<Index>(size);
  }

 private:
  int level_;
  bool checksum_;
};

}  // namespace

CodecPtr make_zstd(int level, bool checksum) {
  return std::make_shared<Zstd>(level, checksum);
}

}  // namespace voxmill
