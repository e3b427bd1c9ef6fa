#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/view.h"

namespace voxmill {

using Path = std::filesystem::path;

/// An open file. Reads and writes give their position, so threads can share one. Errors name it.
class File {
 public:
  static File open(const Path& path);
  /// Returns nothing if there is no such file. Any other failure throws.
  static std::optional<File> open_if_present(const Path& path);
  /// Creates an empty file, and the folders above it.
  static File create(const Path& path);
  /// Opens a file for writing, and keeps what it holds.
  static File reopen(const Path& path);

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  const std::string& name() const { return name_; }
  Index size() const;
  /// Fills all of `out`; a file that ends sooner is an error.
  void read(Index offset, Bytes out) const;
  /// Reads up to `limit` bytes from the start.
  std::string read_start(Index limit) const;
  void write(Index offset, ConstBytes data) const;
  /// Starts sending a range to the disk without waiting, so that the last sync has little left.
  void start_sync(Index offset, Index size) const;
  void sync() const;
  /// Reports errors that network file systems delay until now.
  void close();

 private:
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  friend void sync_tree(const Path& root);

  int descriptor_;
  std::string name_;
};

/// Makes a file with this content.
void write_text(const Path& path, std::string_view text);

/// Whether anything has this name. A dangling link counts.
bool is_present(const Path& path);
bool is_folder(const Path& path);
bool is_file(const Path& path);
std::vector<std::string> list_folder(const Path& folder);
void make_folders(const Path& path);
void move_path(const Path& from, const Path& to);
/// Swaps two paths in one step. Returns false where the file system cannot do that.
bool exchange_paths(const Path& a, const Path& b);
void remove_tree(const Path& path);
/// Returns when a file, or a folder and all below it, would survive a power cut.
void sync_tree(const Path& root);

/// The path without a trailing slash, which shells add to folders.
Path without_trailing_slash(const Path& path);
/// The folder that holds `path`, which is "." for a bare name.
Path parent_folder(const Path& path);
/// Whether `path` is `folder` or lies below it, after following links.
bool is_within(const Path& path, const Path& folder);

}  // namespace voxmill
