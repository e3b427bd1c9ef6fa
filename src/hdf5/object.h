#pragma once

#include <memory>

#include "base/file.h"

namespace voxmill::hdf5 {

struct Filter {
  int id = 0;
  std::string name;
  std::vector<unsigned> values;
  bool in_library = false;  ///< Whether HDF5 can apply it itself.
};

/// `count` blocks along one axis, which start `stride` apart.
struct Blocks {
  static constexpr Index unlimited = -1;
  Index start = 0;
  Index stride = 1;
  Index count = 1;
  Index block = 1;
};

/// A selection has one entry for each dimension. An empty one means all of a dataset.
using Selection = std::vector<Blocks>;

/// A part of a virtual dataset.
struct Mapping {
  std::string file;  ///< The name is "." for the virtual dataset's own file.
  std::string dataset;
  Selection from;
  Selection to;
};

/// A stretch of a raw file, which holds the next bytes of a dataset.
struct External {
  std::string file;
  Index offset = 0;
  Index size = 0;  ///< A negative size means the rest of the file.
};

/// How a dataset lies in its file. Strings and opaque values of a fixed size are bytes along one
/// more dimension.
struct Storage {
  std::vector<Index> shape;
  DType dtype = DType::uint8;
  Index element_size = 1;
  bool plain = true;  ///< Whether the stored bytes are the dtype's, apart from their order.
  bool swapped = false;
  Voxel fill{};

  Index offset = -1;  ///< Where the dataset begins, if it lies in its file in one piece.
  std::vector<External> externals;
  std::vector<Index> chunk;
  std::vector<Filter> filters;
  bool filters_edges = true;  ///< Whether chunks that reach past the shape are filtered too.
  bool is_virtual = false;
  /// This is false if no space was ever given to a dataset without chunks.
  bool is_written = true;
  std::vector<Mapping> mappings;
};

struct RawChunk {
  Index size = 0;
  std::uint32_t skipped_filters = 0;  ///< It has a bit for each filter.
};

/// An open group or dataset. Each call takes the one lock that the library needs, so any thread may
/// make it. Files are opened read-only and without their file lock.
///
/// Keep none beyond a call into voxmill: HDF5 would serve stale metadata of a file that is written
/// anew meanwhile.
class Object {
 public:
  static Object root(const Path& file);

  /// Returns the object at `path`, following every kind of link. If it is missing, the error says
  /// what is.
  Object at(std::string_view path) const;
  /// Whether this group has a link of that name, which may dangle.
  bool has(const std::string& name) const;
  Index count_members() const;
  /// Returns the sorted names of the members. If there are more than `most`, it returns any `most`
  /// of them.
  std::vector<std::string> names(std::size_t most) const;

  /// These say where the object really is, after links.
  const Path& file() const { return file_; }
  const std::string& path() const { return path_; }
  /// Returns a key that is the same for all links to one object.
  std::string identity() const;
  bool is_group() const;
  /// Returns the attribute of that name if it holds one string, or else an empty string.
  std::string text_attribute(const std::string& name) const;
  /// These return the elements of an attribute that is a short list of strings or of numbers, or
  /// else none.
  std::vector<std::string> text_list_attribute(const std::string& name) const;
  std::vector<double> number_list_attribute(const std::string& name) const;

  // The functions below are for datasets.

  /// Returns nothing if this is no dataset of numbers.
  std::optional<std::vector<Index>> numeric_shape() const;
  Storage storage() const;
  /// Returns the stored size of the chunk that begins at `start`, or 0 if it was never written.
  Index chunk_size(const std::vector<Index>& start) const;
  /// Reads the stored bytes of the chunk that begins at `start`. Returns nothing if it was never
  /// written.
  std::optional<RawChunk> read_chunk(const std::vector<Index>& start, Bytes out) const;
  /// Reads a box, which the library decodes.
  void read(const std::vector<Index>& start, const std::vector<Index>& shape, Bytes out) const;

 private:
  struct Handle;
  Object(std::shared_ptr<Handle> handle, Path file, std::string path)
      : handle_(std::move(handle)), file_(std::move(file)), path_(std::move(path)) {}
  struct StepCount;
  Object follow(std::string_view path, StepCount& count) const;
  Object child(const std::string& name, StepCount& count) const;

  std::shared_ptr<Handle> handle_;
  Path file_;
  std::string path_;
};

bool is_hdf5(const Path& path);

/// Finds the file that `from` means by `name`. A relative name starts at the folder of `from`,
/// never at the working directory. An absolute name that is gone is sought below that folder, as
/// after a move. Throws if there is no such file.
Path find_linked_file(const Path& from, const std::string& name);

}  // namespace voxmill::hdf5
