// This file asks the library how a dataset is stored, and reads through it.

#include <climits>

#include "base/error.h"
#include "hdf5/library.h"

namespace voxmill::hdf5 {
namespace {

using Sizes = std::array<hsize_t, H5S_MAX_RANK + 1>;

Sizes to_sizes(const std::vector<Index>& values) {
  Sizes sizes{};
  std::ranges::copy(values, sizes.begin());
  return sizes;
}

std::vector<Index> shape_of(hid_t space) {
  if (H5Sget_simple_extent_type(space) == H5S_NULL) return {0};
  Sizes sizes{};
  const int count = checked(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
  std::vector<Index> shape;
  for (const hsize_t size : std::span(sizes).first(count))
    shape.push_back(static_cast<Index>(std::min<hsize_t>(size, std::numeric_limits<Index>::max())));
  return shape;
}

bool is_bytes(hid_t type) {
  return H5Tget_class(type) == H5T_OPAQUE ||
         (H5Tget_class(type) == H5T_STRING && H5Tis_variable_str(type) == 0);
}

/// h5py writes a complex number as two little-endian floats, r and i.
bool is_complex_pair(hid_t type) {
  if (H5Tget_nmembers(type) != 2 || H5Tget_member_index(type, "r") != 0) return false;
  if (H5Tget_member_offset(type, 0) != 0 || H5Tget_member_offset(type, 1) != H5Tget_size(type) / 2)
    return false;
  const hid_t part = H5Tget_size(type) == 8 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE;
  return H5Tequal(*Id(H5Tget_member_type(type, 0)), part) > 0 &&
         H5Tequal(*Id(H5Tget_member_type(type, 1)), part) > 0;
}

std::optional<DType> dtype_of(hid_t type) {
  const auto size = static_cast<Index>(H5Tget_size(type));
  switch (H5Tget_class(type)) {
    case H5T_INTEGER:
      return find_dtype(H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i', size);
    case H5T_FLOAT:
      return size == 2 && H5Tget_ebias(type) != 15 ? std::nullopt : find_dtype('f', size);
    case H5T_ENUM:
      if (size == 1 && H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, "TRUE") == 1)
        return DType::boolean;
      return dtype_of(*Id(H5Tget_super(type)));
    case H5T_COMPOUND:
      return is_complex_pair(type) ? find_dtype('c', size) : std::nullopt;
    default:
      return is_bytes(type) ? std::optional(DType::uint8) : std::nullopt;
  }
}

/// Returns the stored type with all of its bits in use, in the stored byte order.
hid_t full_type(hid_t type) {
  const std::size_t size = H5Tget_size(type);
  const bool wide_float = H5Tget_class(type) == H5T_FLOAT && size > 2;
  if (H5Tget_class(type) != H5T_INTEGER && !wide_float) return H5Tcopy(type);
  const std::array integers{H5T_STD_U8LE, H5T_STD_U16LE, H5T_STD_U32LE, H5T_STD_U64LE};
  const hid_t floats = size == 4 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE;
  const hid_t full = H5Tcopy(wide_float ? floats : integers.at(std::countr_zero(size)));
  if (!wide_float) H5Tset_sign(full, H5Tget_sign(type));
  if (H5Tget_order(type) == H5T_ORDER_BE) H5Tset_order(full, H5T_ORDER_BE);
  return full;
}

Selection selection_of(hid_t space) {
  if (H5Sget_select_type(space) == H5S_SEL_ALL) return {};
  if (H5Sget_select_type(space) == H5S_SEL_NONE) return {{.count = 0}};
  if (H5Sis_regular_hyperslab(space) <= 0) {
    fail(ErrorKind::unsupported,
         "the virtual dataset maps a selection that is no regular grid of blocks. Copy it into a "
         "plain one.");
  }
  std::array<Sizes, 4> parts{};
  auto& [start, stride, count, block] = parts;
  checked(H5Sget_regular_hyperslab(space, start.data(), stride.data(), count.data(), block.data()));
  static_assert(static_cast<Index>(H5S_UNLIMITED) == Blocks::unlimited);
  Selection selection(checked(H5Sget_simple_extent_ndims(space)));
  for (std::size_t i = 0; i < selection.size(); ++i) {
    selection[i] = {static_cast<Index>(start[i]), static_cast<Index>(stride[i]),
                    static_cast<Index>(count[i]), static_cast<Index>(block[i])};
  }
  return selection;
}

std::vector<Mapping> mappings_of(hid_t creation) {
  std::size_t count = 0;
  checked(H5Pget_virtual_count(creation, &count));
  std::vector<Mapping> mappings;
  mappings.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    mappings.push_back({get_name([&](char* out, std::size_t size) {
                          return H5Pget_virtual_filename(creation, i, out, size);
                        }),
                        get_name([&](char* out, std::size_t size) {
                          return H5Pget_virtual_dsetname(creation, i, out, size);
                        }),
                        selection_of(*Id(H5Pget_virtual_srcspace(creation, i))),
                        selection_of(*Id(H5Pget_virtual_vspace(creation, i)))});
  }
  return mappings;
}

std::vector<External> externals_of(hid_t creation) {
  std::vector<External> externals;
  const int count = checked(H5Pget_external_count(creation));
  for (int i = 0; i < count; ++i) {
    std::array<char, PATH_MAX + 1> name{};
    off_t offset = 0;
    hsize_t size = 0;
    checked(H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &size));
    externals.push_back({name.data(), offset, static_cast<Index>(size)});
  }
  return externals;
}

std::vector<Filter> filters_of(hid_t creation) {
  std::vector<Filter> filters(checked(H5Pget_nfilters(creation)));
  for (unsigned i = 0; i < filters.size(); ++i) {
    Filter& filter = filters[i];
    std::array<char, 48> name{};
    std::size_t count = 32;
    unsigned flags = 0;
    filter.values.resize(count);
    filter.id = checked(H5Pget_filter2(creation, i, &flags, &count, filter.values.data(),
                                       name.size() - 1, name.data(), nullptr));
    filter.values.resize(std::min(count, filter.values.size()));
    filter.name = name.data();
    filter.name.resize(std::min(filter.name.find(';'), filter.name.size()));
    filter.in_library = filter.id < H5Z_FILTER_RESERVED && H5Zfilter_avail(filter.id) > 0;
  }
  return filters;
}

}  // namespace

std::optional<std::vector<Index>> Object::numeric_shape() const {
  const LibraryLock lock;
  if (H5Iget_type(*handle_->id) != H5I_DATASET) return std::nullopt;
  const Id type(H5Dget_type(*handle_->id));
  if (!dtype_of(*type) || is_bytes(*type)) return std::nullopt;
  return shape_of(*Id(H5Dget_space(*handle_->id)));
}

Storage Object::storage() const {
  const LibraryLock lock;
  const hid_t dataset = *handle_->id;
  if (H5Iget_type(dataset) != H5I_DATASET) fail(ErrorKind::mismatch, "{} is not a dataset.", path_);
  const Id type(H5Dget_type(dataset));
  const Id creation(H5Dget_create_plist(dataset));
  const auto dtype = dtype_of(*type);
  if (!dtype)
    fail(ErrorKind::unsupported, "the elements of {} are not numbers of a type that NumPy has.",
         path_);
  const Id full(full_type(*type));
  Storage storage{.shape = shape_of(*Id(H5Dget_space(dataset))),
                  .dtype = *dtype,
                  .element_size = static_cast<Index>(H5Tget_size(*type)),
                  .plain = H5Tequal(*type, *full) > 0,
                  .swapped = H5Tget_order(*type) == H5T_ORDER_BE && item_size(*dtype) > 1};
  H5D_fill_value_t filled = H5D_FILL_VALUE_UNDEFINED;
  checked(H5Pfill_value_defined(*creation, &filled));
  if (filled == H5D_FILL_VALUE_USER_DEFINED && !is_bytes(*type)) {
    checked(H5Pget_fill_value(*creation, *full, storage.fill.data()));
    if (storage.swapped) swap_bytes(storage.fill, word_size(*dtype));
  }
  const H5D_layout_t layout = H5Pget_layout(*creation);
  if (layout == H5D_CHUNKED) {
    Sizes chunk{};
    const int count = checked(H5Pget_chunk(*creation, H5S_MAX_RANK, chunk.data()));
    storage.chunk.assign(chunk.begin(), chunk.begin() + count);
    if (storage.chunk.size() != storage.shape.size() || std::ranges::count(storage.chunk, 0) > 0)
      fail(ErrorKind::corrupt, "the chunks of {} do not suit its shape.", path_);
    storage.filters = filters_of(*creation);
    unsigned options = 0;
    checked(H5Pget_chunk_opts(*creation, &options));
    storage.filters_edges = (options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS) == 0;
  } else if (layout == H5D_VIRTUAL) {
    storage.is_virtual = true;
    storage.mappings = mappings_of(*creation);
  } else if (layout == H5D_CONTIGUOUS) {
    storage.externals = externals_of(*creation);
    const hsize_t stored = H5Dget_storage_size(dataset);
    storage.is_written = stored > 0 || !storage.externals.empty();
    if (stored > 0 && storage.externals.empty()) {
      storage.offset = static_cast<Index>(H5Dget_offset(dataset));
      auto needed = static_cast<double>(storage.element_size);
      for (const Index length : storage.shape) needed *= static_cast<double>(length);
      if (needed > static_cast<double>(stored)) {
        fail(ErrorKind::corrupt, "{} is corrupt: it has {} bytes, and its shape needs {:.0f}.",
             path_, stored, needed);
      }
    }
  }
  if (is_bytes(*type)) {
    storage.shape.push_back(storage.element_size);
    if (!storage.chunk.empty()) storage.chunk.push_back(storage.element_size);
  }
  return storage;
}

Index Object::chunk_size(const std::vector<Index>& start) const {
  const LibraryLock lock;
  const Sizes offset = to_sizes(start);
  hsize_t size = 0;
  if (H5Dget_chunk_storage_size(*handle_->id, offset.data(), &size) < 0) {
    // The other call tells an absent chunk from a damaged index, but walks through the whole index.
    // So it is spared where the library's message shows that the chunk is absent.
    if (last_error().find("not allocated") != std::string::npos) return 0;
    unsigned mask = 0;
    haddr_t address = 0;
    checked(H5Dget_chunk_info_by_coord(*handle_->id, offset.data(), &mask, &address, &size));
  }
  return static_cast<Index>(size);
}

std::optional<RawChunk> Object::read_chunk(const std::vector<Index>& start, Bytes out) const {
  const LibraryLock lock;
  const Sizes offset = to_sizes(start);
  const Index size = chunk_size(start);
  if (size == 0) return std::nullopt;
  if (std::cmp_greater(static_cast<std::size_t>(size), out.size()))
    fail(ErrorKind::corrupt, "the chunk is corrupt: {} bytes are too many for it.", size);
  RawChunk chunk{size};
#if H5_VERSION_GE(2, 0, 0)
  std::size_t room = out.size();
  checked(H5Dread_chunk2(*handle_->id, H5P_DEFAULT, offset.data(), &chunk.skipped_filters,
                         out.data(), &room));
  // A chunk that has outgrown the buffer is not read, and the call succeeds.
  if (std::cmp_not_equal(room, size)) fail(ErrorKind::io, "the chunk changed as it was read.");
#else
  checked(
      H5Dread_chunk(*handle_->id, H5P_DEFAULT, offset.data(), &chunk.skipped_filters, out.data()));
#endif
  return chunk;
}

void Object::read(const std::vector<Index>& start, const std::vector<Index>& shape,
                  Bytes out) const {
  const LibraryLock lock;
  const Id space(H5Dget_space(*handle_->id));
  const int count = checked(H5Sget_simple_extent_ndims(*space));
  const Sizes sizes = to_sizes(shape);
  if (count > 0)
    checked(H5Sselect_hyperslab(*space, H5S_SELECT_SET, to_sizes(start).data(), nullptr,
                                sizes.data(), nullptr));
  const Id memory(count > 0 ? H5Screate_simple(count, sizes.data(), nullptr)
                            : H5Screate(H5S_SCALAR));
  const Id type(full_type(*Id(H5Dget_type(*handle_->id))));
  checked(H5Dread(*handle_->id, *type, *memory, *space, H5P_DEFAULT, out.data()));
}

}  // namespace voxmill::hdf5
