// This file reads datasets that are not virtual.

#include "base/error.h"
#include "codec/checksum.h"
#include "codec/compressors.h"
#include "codec/filters.h"
#include "codec/hdf5_filters.h"
#include "hdf5/dataset.h"
#include "volume/raw.h"

namespace voxmill::hdf5 {
namespace {

/// The library holds this much for an open file, with its cache of metadata.
constexpr Index open_file_bytes = 2 * mebibyte;
/// Before version 2, HDF5 allowed no larger chunks.
constexpr Index most_chunk_bytes = 4 * gibibyte;

/// Returns a filter's name and its codec, which is null if we do not decode the filter ourselves.
std::pair<std::string, CodecPtr> codec_for(const Filter& filter, Index element_size) {
  const auto value = [&](std::size_t i) {
    return i < filter.values.size() ? Index{filter.values[i]} : 0;
  };
  const auto element = [&](std::size_t i) { return value(i) > 0 ? value(i) : element_size; };
  switch (filter.id) {
    case 1:
      return {"gzip", make_zlib(1)};
    case 2:
      return {"shuffle", make_shuffle(element(0))};
    case 3:
      return {"fletcher32", make_checksum("fletcher32", checksum_fletcher32, false)};
    case 307:
      return {"bzip2", make_bzip2(9)};
    case 32000:
      return {"LZF", make_lzf()};
    case 32001:
      return {"Blosc", make_blosc({})};
    case 32004:
      return {"LZ4", make_lz4_blocks()};
    case 32015:
      return {"zstd", make_zstd(1, false)};
    case 32008:
      if (value(4) == 0)
        return {"bitshuffle", make_bitshuffle(element(2), value(3), BitshuffleCompressor::none)};
      if (value(4) == 2)
        return {"bitshuffle with LZ4",
                make_bitshuffle(element(2), value(3), BitshuffleCompressor::lz4)};
      if (value(4) == 3)
        return {"bitshuffle with zstd",
                make_bitshuffle(element(2), value(3), BitshuffleCompressor::zstd)};
      [[fallthrough]];
    default:
      return {filter.name.empty() ? fmt::format("filter {}", filter.id) : filter.name, nullptr};
  }
}

enum class Route : std::uint8_t {
  raw,      ///< The voxels are read from the file, without the library.
  chunks,   ///< Chunks are fetched under the library's lock, and decoded outside it.
  library,  ///< The library decodes the voxels, under its lock.
};

/// Bytes of a raw dataset that lie together in a file.
struct Stretch {
  Path file;
  Index offset = 0;
  Range bytes;  ///< Which bytes of the dataset they are.
};

struct StoredDataset {
  Path file;
  std::string path;
  Storage storage;
  Unwritten unwritten = Unwritten::fill;
  Route route = Route::library;
  std::vector<Stretch> stretches;
  std::vector<CodecPtr> codecs;
  Shape shape = ones;
  Shape grain = ones;
  Index stored_bound = 0;  ///< The most bytes that a chunk has at any stage of its filters.
  Index file_bytes = 0;    ///< The size of the file when it was opened.

  std::vector<Index> own(const Shape& values) const {
    return {values.end() - std::ssize(storage.shape), values.end()};
  }
};

/// Finds where the bytes of a raw dataset lie. The library would seek raw files in the working
/// directory alone, and fill up a short one with zeros.
std::vector<Stretch> find_stretches(const StoredDataset& stored) {
  const Index all = product(stored.shape) * item_size(stored.storage.dtype);
  std::vector<Stretch> stretches;
  if (stored.storage.offset >= 0)
    stretches.push_back({stored.file, stored.storage.offset, {0, all}});
  Index at = stretches.empty() ? 0 : all;
  for (const External& external : stored.storage.externals) {
    const Index size = external.size < 0 ? all - at : std::min(external.size, all - at);
    if (size == 0) continue;
    Path file = external.file;
    try {
      // Only the library converts types that are not plain.
      if (stored.storage.plain) file = find_linked_file(stored.file, external.file);
    } catch (const Error&) {
      if (!is_file(file)) throw;
    }
    stretches.push_back({file, external.offset, {at, at + size}});
    at += size;
  }
  for (const Stretch& stretch : stretches) {
    const Index size = File::open(stretch.file).size();
    if (stretch.offset < 0 || stretch.bytes.size() > size - stretch.offset) {
      fail(ErrorKind::corrupt, "{} is truncated: it has {} bytes, and {} needs {} from byte {} on.",
           stretch.file.native(), size, stored.path, stretch.bytes.size(), stretch.offset);
    }
  }
  if (at < all && !stored.storage.externals.empty()) {
    fail(ErrorKind::corrupt, "the raw files of {} hold {} of its {} bytes.", stored.path, at, all);
  }
  return stretches;
}

[[noreturn]] void fail_unwritten() {
  fail(ErrorKind::not_found,
       "the chunk was never written, as when a scan is aborted. Leave its frames out, with "
       "`skip_frames=` or the slice of a data URL.");
}

class StoredReader final : public Reader {
 public:
  explicit StoredReader(const StoredDataset& stored) : stored_(stored) {
    if (stored.route == Route::raw) return;
    file_ = File::open(stored.file);
    const Storage now = naming(stored.file.native(), [&] {
      return object_.emplace(Object::root(stored.file).at(stored.path)).storage();
    });
    if (now.dtype != stored.storage.dtype || now.chunk != stored.storage.chunk ||
        now.element_size != stored.storage.element_size || now.swapped != stored.storage.swapped ||
        !std::ranges::equal(now.shape, stored.storage.shape, std::greater_equal()) ||
        !std::ranges::equal(now.filters, stored.storage.filters, {}, &Filter::id, &Filter::id)) {
      fail(ErrorKind::io, "{}: {} has changed since it was opened.", stored.file.native(),
           stored.path);
    }
  }

  void read(const View& out, Worker& worker) override {
    if (stored_.route == Route::raw) {
      read_raw([this](Index offset, Bytes bytes) { read_bytes(offset, bytes); },
               {0, stored_.shape, stored_.storage.swapped}, out, worker);
      return;
    }
    ++worker.tally.decodes;
    const Grid grid{stored_.grain};
    const Box grain = grid.box(grid.cells(out.box).begin);
    try {
      if (object_) read_grain(*object_, grain, out, worker);
      // Past the end of a file, the library reads zeros.
      if (file_ && file_->size() < stored_.file_bytes)
        fail(ErrorKind::corrupt, "the file has been truncated since it was opened.");
    } catch (const Error& error) {
      fail(error, "{}: {} at [{}]: {}", stored_.file.native(), stored_.path,
           fmt::join(stored_.own(grain.begin), ", "), error.what());
    }
  }

 private:
  void read_bytes(Index at, Bytes out) {
    auto stretch = std::ranges::upper_bound(stored_.stretches, at, {},
                                            [](const Stretch& own) { return own.bytes.end; });
    for (; !out.empty(); ++stretch) {
      if (!file_ || file_->name() != stretch->file.native()) file_ = File::open(stretch->file);
      const Index size = std::min(std::ssize(out), stretch->bytes.end - at);
      file_->read(stretch->offset + at - stretch->bytes.begin, out.first(size));
      at += size;
      out = out.subspan(size);
    }
  }

  void read_grain(const Object& object, const Box& grain, const View& out, Worker& worker) const {
    const Box real = intersect(grain, Box::of(stored_.shape));
    const Box box = stored_.route == Route::chunks ? grain : real;
    Scratch::Frame frame(worker.scratch);
    const bool direct = out.box == box && out.is_dense();
    const View whole = direct ? out : frame.take(out.dtype, box);
    const bool refuses = stored_.unwritten == Unwritten::refuse;
    if (stored_.route == Route::library) {
      if (refuses && !stored_.storage.chunk.empty() &&
          object.chunk_size(stored_.own(box.begin)) == 0)
        fail_unwritten();
      const Timer timer(worker.tally, Activity::decode, whole.byte_count());
      object.read(stored_.own(box.begin), stored_.own(box.shape()), whole.bytes());
    } else if (!decode(object, whole, real == grain || stored_.storage.filters_edges, worker)) {
      if (refuses) fail_unwritten();
      fill(out, stored_.storage.fill);
      return;
    }
    const Timer timer(worker.tally, Activity::decode, 0);
    if (stored_.storage.swapped) swap_bytes(whole.bytes(), word_size(out.dtype));
    if (!direct) copy(whole.sub(out.box), out);
  }

  /// Decodes a chunk, or returns false if it is absent.
  bool decode(const Object& object, const View& chunk, bool filtered, Worker& worker) const {
    Scratch::Frame frame(worker.scratch);
    Bytes held = stored_.codecs.empty() ? chunk.bytes() : frame.take(stored_.stored_bound);
    Bytes spare = stored_.codecs.size() > 1 ? frame.take(stored_.stored_bound) : Bytes();
    std::optional<RawChunk> raw;
    {
      const Timer timer(worker.tally, Activity::read, 0);
      raw = object.read_chunk(stored_.own(chunk.box.begin), held);
    }
    if (!raw) return false;
    worker.tally[Activity::read].bytes += raw->size;
    const Timer timer(worker.tally, Activity::decode, chunk.byte_count());
    Bytes bytes = held.first(raw->size);
    for (std::size_t i = stored_.codecs.size(); filtered && i-- > 0;) {
      if (((raw->skipped_filters >> i) & 1U) != 0) continue;
      const Bytes next = i == 0 ? chunk.bytes() : spare;
      bytes = next.first(stored_.codecs[i]->decode(bytes, next));
      std::swap(held, spare);
    }
    if (std::ssize(bytes) != chunk.byte_count()) {
      fail(ErrorKind::corrupt, "the chunk is truncated or corrupt: it holds {} bytes and needs {}.",
           bytes.size(), chunk.byte_count());
    }
    if (bytes.data() != chunk.data) std::ranges::copy(bytes, chunk.data);
    return true;
  }

  const StoredDataset& stored_;
  std::optional<File> file_;
  std::optional<Object> object_;
};

class StoredSource final : public Source {
 public:
  explicit StoredSource(StoredDataset stored)
      : Source(layout_of(stored)), stored_(std::move(stored)) {}

  std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<StoredReader>(stored_);
  }

 private:
  static Layout layout_of(const StoredDataset& stored) {
    Layout layout{stored.shape, stored.storage.dtype, stored.grain, stored.route == Route::raw,
                  raw_needs};
    if (layout.raw) return layout;
    const Index bytes = product(stored.grain) * item_size(layout.dtype);
    layout.needs = {Scratch::footprint(bytes), 0};
    layout.shared_bytes = open_file_bytes;
    if (stored.route == Route::library) {
      layout.shared_bytes += 3 * bytes + 2 * mebibyte;
    } else {
      layout.needs.scratch +=
          std::min<Index>(std::ssize(stored.codecs), 2) * Scratch::footprint(stored.stored_bound);
      for (const CodecPtr& codec : stored.codecs)
        layout.needs.heap += codec->working_bytes(bytes, false);
    }
    if (!stored.storage.is_written && stored.unwritten == Unwritten::refuse) {
      layout.gaps.push_back(
          {Box::of(stored.shape),
           fmt::format("{} in {} was never written.", stored.path, stored.file.native())});
    }
    return layout;
  }

  StoredDataset stored_;
};

}  // namespace

Dataset open_stored(const Object& object, const Storage& storage, Unwritten unwritten) {
  StoredDataset stored{object.file(), object.path(), storage, unwritten};
  stored.file_bytes = File::open(stored.file).size();
  stored.shape = to_shape(storage.shape);
  const bool chunked = !storage.chunk.empty();
  stored.grain = chunked ? to_shape(storage.chunk) : raw_grain(stored.shape, storage.dtype);
  if (!chunked && storage.element_size > item_size(storage.dtype))
    stored.grain[axis_x] = stored.shape[axis_x];
  stored.stretches = find_stretches(stored);
  if (storage.plain && (chunked || !stored.stretches.empty()))
    stored.route = chunked ? Route::chunks : Route::raw;
  stored.stored_bound = product(stored.grain) * item_size(storage.dtype);
  if (stored.route != Route::raw && stored.stored_bound > most_chunk_bytes) {
    fail(ErrorKind::unsupported,
         "{} has chunks of {}, and the limit is {}. Make them smaller with h5repack.", stored.path,
         format_bytes(stored.stored_bound), format_bytes(most_chunk_bytes));
  }

  std::string details =
      chunked ? fmt::format("chunks of {}", fmt::join(storage.chunk, " x ")) : "contiguous";
  for (const Filter& filter : storage.filters) {
    auto [name, codec] = codec_for(filter, storage.element_size);
    if (!codec && !filter.in_library) {
      fail(ErrorKind::unsupported,
           "{} in {} needs HDF5 filter {}{}, which is not read. Those that are: gzip, bitshuffle, "
           "LZ4, Blosc, zstd, LZF and bzip2.",
           object.path(), object.file().filename().native(), filter.id,
           filter.name.empty() ? "" : " (" + filter.name + ")");
    }
    details += ", " + name;
    if (!codec) stored.route = Route::library;
    if (codec) stored.stored_bound = codec->encoded_bound(stored.stored_bound) + kibibyte;
    stored.codecs.push_back(std::move(codec));
  }
  if (stored.route == Route::library &&
      !std::ranges::all_of(storage.filters, &Filter::in_library)) {
    fail(ErrorKind::unsupported,
         "{} in {} has filters ({}) that are not read together or with its type.", object.path(),
         object.file().filename().native(), details);
  }
  std::vector<Path> files{object.file()};
  for (const Stretch& stretch : stored.stretches) {
    if (stretch.file != files.back()) files.push_back(stretch.file);
  }
  return {std::make_shared<StoredSource>(std::move(stored)), static_cast<int>(storage.shape.size()),
          details, files};
}

}  // namespace voxmill::hdf5
