#include "formats/quantile_stamp.h"

#include "base/error.h"
#include "codec/checksum.h"
#include "formats/multiscale.h"
#include "store/zip.h"

namespace voxmill {
namespace {

constexpr std::string_view quantile_stamp_key = "voxmill_stamp";

/// How much of an array a digest takes in. Stored stamps depend on these numbers, and on all the
/// arithmetic below.
struct StampEffort {
  Index files = 0;
  Index windows = 0;      ///< Of bytes, over all of those files.
  Index raw_windows = 0;  ///< Likewise where chunks hardly shrink, so that sizes tell nothing.
  bool may_read_all = false;
};
constexpr StampEffort brief_effort{4, 4, 4, false};
constexpr StampEffort thorough_effort{16384, 32, 2048, true};

/// One of the numbers below `total` from the `i`th of `count` equal parts. Its place in the part
/// varies, so as not to fall in with a grid.
Index scattered(Index i, Index count, Index total, Index seed) {
  const auto start = [&](Index k) { return static_cast<Index>(Int128{k} * total / count); };
  const std::uint64_t noise = static_cast<std::uint64_t>(seed + i + 1) * 0x9E3779B97F4A7C15U >> 16U;
  return start(i) + static_cast<Index>(noise) % std::max<Index>(start(i + 1) - start(i), 1);
}

class ChunkDigest {
 public:
  ChunkDigest(const zarr::Array& array, const StampEffort& effort)
      : array_(array), effort_(effort) {}

  std::string compute() {
    constexpr Index index_budget = 16 * mebibyte;
    for (const Index length : array_.shape) add(length);
    crc_ = continue_crc32(crc_, array_.fill);
    const Box files = Grid{array_.file}.cells(Box::of(array_.shape));
    const Index affordable =
        array_.sharding ? index_budget / array_.sharding->index_bytes() + 1 : thorough_effort.files;
    const Index count = std::min({files.size(), effort_.files, affordable});
    Index granted = 0;
    for (Index i = 0; i < count; ++i) {
      const Index due = (i + 1) * effort_.raw_windows / count;
      credit_ += due - std::exchange(granted, due);
      const std::string key = array_.file_key(files.position(scattered(i, count, files.size(), 0)));
      naming(array_.store->name(key), [&] { add_file(key, i); });
    }
    return fmt::format("{:08x}", crc_);
  }

 private:
  static constexpr Index window_bytes = 4 * kibibyte;

  void add(Index number) { crc_ = continue_crc32(crc_, std::as_bytes(std::span(&number, 1))); }

  /// The chunks of a shard lie in the order in which threads finished them, so offsets do not
  /// count.
  void add_file(const std::string& key, Index seed) {
    const auto& sharding = array_.sharding;
    const Index edge = !sharding                  ? window_bytes
                       : sharding->index_at_start ? sharding->index_bytes()
                                                  : -sharding->index_bytes();
    const auto blob = array_.store->open_for_pieces(key, edge);
    if (!blob) {
      add(-1);
      return;
    }
    std::vector<zarr::Extent> chunks =
        sharding ? sharding->read_index(*blob, scratch_)
                 : std::vector{zarr::Extent{0, static_cast<std::uint64_t>(blob->size())}};
    for (const zarr::Extent& chunk : chunks) add(static_cast<Index>(chunk.size));
    std::erase_if(chunks, [](const zarr::Extent& chunk) { return chunk.is_absent(); });
    add_windows(*blob, chunks, seed);
  }

  void add_windows(const Blob& blob, const std::vector<zarr::Extent>& chunks, Index seed) {
    Index total = 0;
    for (const zarr::Extent& chunk : chunks) total += static_cast<Index>(chunk.size);
    if (total == 0) return;
    const bool is_raw = total / std::ssize(chunks) >= array_.codecs.decoded_size() / 10 * 9;
    const Index price = is_raw ? 1 : effort_.raw_windows / effort_.windows;
    const Index count = std::min(credit_ / price, ceil_div(total, window_bytes));
    credit_ -= count * price;
    const bool takes_all = effort_.may_read_all && count * window_bytes >= total;
    Index passed = 0;
    Index next = 0;
    for (const zarr::Extent& chunk : chunks) {
      const auto size = static_cast<Index>(chunk.size);
      const auto add_from = [&](Index at) {
        const Bytes window = Bytes(buffer_).first(std::min(window_bytes, size - at));
        blob.read(static_cast<Index>(chunk.offset) + at, window);
        crc_ = continue_crc32(crc_, window);
      };
      for (Index at = 0; takes_all && at < size; at += window_bytes) add_from(at);
      for (; !takes_all && next < count; ++next) {
        const Index at = scattered(next, count, total, seed) - passed;
        if (at >= size) break;
        add_from(at);
      }
      passed += size;
    }
  }

  const zarr::Array& array_;
  StampEffort effort_;
  Scratch scratch_;
  std::array<std::byte, window_bytes> buffer_{};
  Index credit_ = 0;  ///< In windows of raw chunks. What one file leaves goes to the next.
  std::uint32_t crc_ = 0;
};

}  // namespace

Json make_quantile_stamp(const zarr::Array& array) {
  Json stamp = Json::Object{{"brief", ChunkDigest(array, brief_effort).compute()}};
  if (!array.store->is_distant())
    stamp.member("thorough") = ChunkDigest(array, thorough_effort).compute();
  return stamp;
}

void write_stamped_quantiles(Json& attributes, const Quantiles& quantiles, Json stamp) {
  write_quantiles(attributes, quantiles);
  if (attributes["image_statistics"].is_object())
    attributes.member("image_statistics").member(quantile_stamp_key) = std::move(stamp);
}

zarr::Array described_array(const StorePtr& store, const zarr::Node& root) {
  if (root.is_array) return zarr::parse_array(store, "", root);
  const auto multiscale = parse_multiscale(root);
  if (!multiscale) fail(ErrorKind::corrupt, "{}: it is no longer an image.", store->name(""));
  return zarr::open_array(store, multiscale->datasets[0].path);
}

bool has_quantile_stamp(const Json& attributes) {
  return !attributes["image_statistics"][quantile_stamp_key].is_null();
}

bool has_stale_quantiles(const StorePtr& store, const zarr::Node& root) {
  if (!has_quantile_stamp(root.attributes)) return false;
  const Json& stamp = root.attributes["image_statistics"][quantile_stamp_key];
  const bool thorough = !store->is_distant() && !stamp["thorough"].is_null();
  try {
    const zarr::Array array = described_array(store, root);
    return stamp[thorough ? "thorough" : "brief"].string_or("") !=
           ChunkDigest(array, thorough ? thorough_effort : brief_effort).compute();
  } catch (const Error& error) {
    if (!is_fault_of_input(error)) throw;
    return true;  // whoever measures them again meets the fault
  }
}

Quantiles current_quantiles(const Path& folder) {
  const StorePtr store = open_store(folder);
  const auto root = zarr::read_node(*store, "");
  if (!root || has_stale_quantiles(store, *root)) return {};
  return read_quantiles(root->attributes);
}

}  // namespace voxmill
