// This file opens files, follows links, and reads groups and attributes.

#include <pthread.h>

#include <climits>

#include "base/bytes.h"
#include "base/error.h"
#include "hdf5/library.h"

namespace voxmill::hdf5 {
namespace {

// These limits hold for the whole way to one object, as a link's path may hold further links.
constexpr int most_links = 32;
constexpr int most_steps = 256;
/// This limit holds for an attribute that is read as a list.
constexpr hssize_t most_attribute_elements = 1024;

std::recursive_mutex& library_mutex() {
  static std::recursive_mutex* mutex = [] {
    // A fork waits until no thread is in the library. The child cannot unlock what its parent's
    // thread owns, so it takes a new lock.
    ::pthread_atfork([] { library_mutex().lock(); }, [] { library_mutex().unlock(); },
                     [] { new (&library_mutex()) std::recursive_mutex; });
    return new std::recursive_mutex;
  }();
  return *mutex;
}

hid_t open_file(const Path& path) {
  const Id access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_file_locking(*access, false, true));
  H5AC_cache_config_t cache{.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  checked(H5Pget_mdc_config(*access, &cache));
  cache.initial_size = cache.min_size = 128 * kibibyte;  // It takes ten times that in memory.
  // The cache grows only for one large entry, such as the names of a group, which each look-up
  // would otherwise read anew.
  cache.max_size = 8 * mebibyte;
  cache.incr_mode = H5C_incr__off;
  cache.flash_incr_mode = H5C_flash_incr__add_space;
  cache.flash_multiple = 2;
  cache.decr_mode = H5C_decr__off;
  checked(H5Pset_mdc_config(*access, &cache));
  // The newer layout marks a file that is open for writing. This property, which h5clear uses,
  // ignores the mark.
  if (bool overlook = true; H5Pexist(*access, "clear_status_flags") > 0)
    checked(H5Pset(*access, "clear_status_flags", &overlook));
  hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, *access);
  if (file >= 0) return file;
  const std::string cause = last_error();
  // A file that is being written in SWMR mode opens only in that mode.
  file = H5Fopen(path.c_str(), H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, *access);
  // A file that this process has open already, through h5py, opens only with the same settings.
  if (file < 0 && cause.find("locking") != std::string::npos)
    file = H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
  if (file < 0) fail(ErrorKind::corrupt, "{}: HDF5 cannot open it: {}.", path.native(), cause);
  return file;
}

}  // namespace

LibraryLock::LibraryLock() : lock_(library_mutex()) {
  H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

LibraryLock::~LibraryLock() {
  H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_);
}

std::string last_error() {
  std::string cause;
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
  if (cause.starts_with("bad version number"))
    cause += fmt::format("; it may need a later HDF5 than this build's {}.{}", H5_VERS_MAJOR,
                         H5_VERS_MINOR);
  return cause.empty() ? "no cause is given" : cause.substr(0, cause.find('\n'));
}

void fail_in_library() {
  fail(ErrorKind::corrupt, "HDF5 cannot read it: {}.", last_error());
}

Object Object::root(const Path& file) {
  File::open(file);  // If it cannot be read, this gives the system's error.
  const LibraryLock lock;
  const Id opened(open_file(file));
  return {std::make_shared<Handle>(H5Oopen(*opened, "/", H5P_DEFAULT)), file, "/"};
}

struct Object::StepCount {
  int links = 0;
  int steps = 0;
};

Object Object::at(std::string_view path) const {
  const LibraryLock lock;
  StepCount count;
  return follow(path, count);
}

Object Object::follow(std::string_view path, StepCount& count) const {
  Object object =
      path.starts_with('/')
          ? Object(std::make_shared<Handle>(H5Oopen(*handle_->id, "/", H5P_DEFAULT)), file_, "/")
          : *this;
  for (const std::string_view name : split(path, '/')) {
    if (!name.empty() && name != ".") object = object.child(std::string(name), count);
  }
  return object;
}

Object Object::child(const std::string& name, StepCount& count) const {
  const std::string path = (path_ == "/" ? "" : path_) + "/" + name;
  if (++count.steps > most_steps) {
    fail(ErrorKind::corrupt, "the way to {:.200} leads through more groups than the limit of {}.",
         path, most_steps);
  }
  if (!has(name)) {
    constexpr std::size_t most_named = 12;
    std::vector<std::string> others = names(most_named + 1);
    if (others.size() > most_named) others.back() = "...";
    fail(ErrorKind::not_found, "there is no {} in {}; {} holds {}.", path,
         file_.filename().native(), path_,
         others.empty() ? "no others" : fmt::to_string(fmt::join(others, ", ")));
  }
  H5L_info_t link{};
  checked(H5Lget_info(*handle_->id, name.c_str(), &link, H5P_DEFAULT));
  if (link.type == H5L_TYPE_HARD) {
    return {std::make_shared<Handle>(H5Oopen(*handle_->id, name.c_str(), H5P_DEFAULT)), file_,
            path};
  }
  if (link.type != H5L_TYPE_SOFT && link.type != H5L_TYPE_EXTERNAL)
    fail(ErrorKind::unsupported, "{} is a kind of link that only its writer knows.", path);
  if (++count.links > most_links) {
    fail(ErrorKind::corrupt, "the links to {} run in a circle, or are more than the limit of {}.",
         path, most_links);
  }
  std::string value(link.u.val_size + 1, '\0');  // NOLINT(*-union-access)
  checked(H5Lget_val(*handle_->id, name.c_str(), value.data(), value.size(), H5P_DEFAULT));
  if (link.type == H5L_TYPE_SOFT) return follow(value.substr(0, value.find('\0')), count);
  const char* file = nullptr;
  const char* target = nullptr;
  checked(H5Lunpack_elink_val(value.data(), value.size() - 1, nullptr, &file, &target));
  try {
    return root(find_linked_file(file_, file)).follow(target, count);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;
    fail(error, "{} is a link to another file, and {}", path, error.what());
  }
}

bool Object::has(const std::string& name) const {
  const LibraryLock lock;
  return is_group() && checked(H5Lexists(*handle_->id, name.c_str(), H5P_DEFAULT)) > 0;
}

Index Object::count_members() const {
  const LibraryLock lock;
  H5G_info_t about{};
  if (is_group()) checked(H5Gget_info(*handle_->id, &about));
  return static_cast<Index>(std::min<hsize_t>(about.nlinks, std::numeric_limits<Index>::max()));
}

std::vector<std::string> Object::names(std::size_t most) const {
  const LibraryLock lock;
  struct List {
    std::vector<std::string> names;
    std::size_t most;
  } list{{}, most};
  const auto add = [](hid_t /*group*/, const char* name, const H5L_info_t* /*link*/, void* to) {
    List& own = *static_cast<List*>(to);
    own.names.emplace_back(name);
    return own.names.size() < own.most ? 0 : 1;
  };
  // For any other order the library first reads all names.
  if (is_group())
    checked(H5Literate(*handle_->id, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add, &list));
  std::ranges::sort(list.names);
  return std::move(list.names);
}

std::string Object::identity() const {
  const LibraryLock lock;
  H5O_info_t about{};
#if H5_VERSION_GE(1, 12, 0)
  checked(H5Oget_info3(*handle_->id, &about, H5O_INFO_BASIC));
  const auto& place = about.token;
#else
  checked(H5Oget_info2(*handle_->id, &about, H5O_INFO_BASIC));
  const auto& place = about.addr;
#endif
  std::error_code ignored;
  return canonical(file_, ignored).native() +
         std::string(text_of(std::as_bytes(std::span(&place, 1))));
}

bool Object::is_group() const {
  const LibraryLock lock;
  return H5Iget_type(*handle_->id) == H5I_GROUP;
}

std::string Object::text_attribute(const std::string& name) const {
  const std::vector<std::string> texts = text_list_attribute(name);
  return texts.size() == 1 ? std::string(trim(texts[0])) : std::string();
}

std::vector<std::string> Object::text_list_attribute(const std::string& name) const {
  const LibraryLock lock;
  if (H5Aexists(*handle_->id, name.c_str()) <= 0) return {};
  const Id attribute(H5Aopen(*handle_->id, name.c_str(), H5P_DEFAULT));
  const Id type(H5Aget_type(*attribute));
  const Id space(H5Aget_space(*attribute));
  const hssize_t count = H5Sget_simple_extent_npoints(*space);
  if (H5Tget_class(*type) != H5T_STRING || count < 1 || count > most_attribute_elements) return {};
  std::vector<std::string> texts;
  if (H5Tis_variable_str(*type) > 0) {
    std::vector<char*> all(count);
    checked(H5Aread(*attribute, *type, static_cast<void*>(all.data())));
    for (char* const held : all) {
      texts.emplace_back(held != nullptr ? held : "");
      H5free_memory(held);
    }
    return texts;
  }
  const std::size_t size = H5Tget_size(*type);
  std::string all(size * count, '\0');
  checked(H5Aread(*attribute, *type, all.data()));
  for (std::size_t at = 0; at < all.size(); at += size) {
    const std::string_view text = std::string_view(all).substr(at, size);
    texts.emplace_back(text.substr(0, text.find('\0')));
  }
  return texts;
}

std::vector<double> Object::number_list_attribute(const std::string& name) const {
  const LibraryLock lock;
  if (H5Aexists(*handle_->id, name.c_str()) <= 0) return {};
  const Id attribute(H5Aopen(*handle_->id, name.c_str(), H5P_DEFAULT));
  const Id type(H5Aget_type(*attribute));
  const Id space(H5Aget_space(*attribute));
  const hssize_t count = H5Sget_simple_extent_npoints(*space);
  const H5T_class_t kind = H5Tget_class(*type);
  if ((kind != H5T_FLOAT && kind != H5T_INTEGER) || count < 1 || count > most_attribute_elements)
    return {};
  std::vector<double> numbers(count);
  checked(H5Aread(*attribute, H5T_NATIVE_DOUBLE, numbers.data()));
  return numbers;
}

bool is_hdf5(const Path& path) {
  constexpr std::string_view signature = "\x89HDF\r\n\x1A\n";
  const File file = File::open(path);
  const Index size = file.size();
  // A user block may come before the signature, as in MATLAB's files.
  for (Index at = 0; at + 8 <= size; at = std::max<Index>(512, 2 * at)) {
    std::array<std::byte, 8> start{};
    file.read(at, start);
    if (text_of(start) == signature) return true;
  }
  return false;
}

Path find_linked_file(const Path& from, const std::string& name) {
  if (name.size() > PATH_MAX) fail(ErrorKind::not_found, "{:.200}... is missing.", name);
  const Path named = name;
  if (named.is_absolute() && is_file(named)) return name;
  std::error_code ignored;
  const std::array folders{from.parent_path(), canonical(from, ignored).parent_path()};
  for (Path tail = named.relative_path(); !tail.empty();
       tail = tail.lexically_relative(*tail.begin())) {
    for (const Path& folder : folders) {
      if (is_file(folder / tail)) return folder / tail;
    }
    if (!named.is_absolute() || !tail.has_parent_path()) break;
  }
  fail(ErrorKind::not_found, "{} is missing.",
       (from.parent_path() / named).lexically_normal().native());
}

}  // namespace voxmill::hdf5
