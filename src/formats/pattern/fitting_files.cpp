#include "formats/pattern/fitting_files.h"

#include <fnmatch.h>

#include <set>

#include "base/error.h"
#include "formats/table.h"
#include "zarr/node.h"

namespace voxmill {
namespace {

constexpr std::size_t most_listed_files = std::size_t{1} << 20U;

/// Whether a name is that of a hidden file, of a file manager's or of an earlier output.
bool is_never_input(const std::string& name) {
  return name.starts_with('.') || zarr::is_incidental(name) || name.ends_with(".zarr") ||
         name == "@eaDir";
}

/// Adds the files in `folder` / `within`, and those up to `depth` folders below it.
void list_files_below(const Path& folder, const std::string& within, int depth,
                      const std::vector<std::string>& ignore, std::vector<std::string>& names) {
  const Path place = within.empty() ? folder : folder / within;
  std::error_code error;
  for (std::filesystem::directory_iterator it(place, error), end; !error && it != end;
       it.increment(error)) {
    const std::string own = it->path().filename();
    std::string name = join_key(within, own);
    const auto matches = [&](const std::string& glob) {
      const std::string bare = without_trailing_slash(glob);
      if (bare.starts_with("./")) {
        const std::string path = "./" + name;
        return bare == path || ::fnmatch(bare.c_str(), path.c_str(), FNM_PATHNAME) == 0;
      }
      return bare == name || ::fnmatch(bare.c_str(), own.c_str(), 0) == 0 ||
             ::fnmatch(bare.c_str(), name.c_str(), 0) == 0;
    };
    if (is_never_input(own) || std::ranges::any_of(ignore, matches)) continue;
    if (std::error_code ignored; !it->is_directory(ignored)) {
      names.push_back(std::move(name));
    } else if (depth > 0) {
      list_files_below(folder, name, depth - 1, ignore, names);
    }
    if (names.size() > most_listed_files)
      fail(ErrorKind::unsupported, "it holds more than {} files, which is the limit.",
           most_listed_files);
  }
  if (error) fail_system(place.native(), "list it", error.value());
}

std::string lower_ending_of(std::string_view name) {
  const std::size_t dot = name.find_last_of("./");
  return dot == std::string_view::npos || name[dot] == '/' ? "" : to_lower(name.substr(dot));
}

/// The endings of the formats that come as a file for each plane.
std::set<std::string> endings_of_planes() {
  std::set<std::string> endings;
  for (const Format& format : all_formats()) {
    if (format.open_series == nullptr) continue;
    for (const std::string_view ending : split(format.endings, ' ')) endings.emplace(ending);
  }
  return endings;
}

/// ImageXpress keeps projections beside the folders of the planes, under names like theirs.
std::string advise_ignoring_level(const std::string& name) {
  std::string glob = "./";
  for (Index depth = std::ranges::count(name, '/'); depth > 0; --depth) glob += "*/";
  return phrase(
      "The pattern has more folders. To leave out the files above those, pass "
      "`ignore='{}*{}'`.",
      glob, Path(name).extension().native());
}

}  // namespace

std::vector<FittingFile> find_fitting_files(const Path& folder, const NamePattern& pattern,
                                            const std::vector<std::string>& ignore) {
  std::vector<std::string> names;
  list_files_below(folder, "", pattern.depth(), ignore, names);
  std::ranges::sort(names);
  std::vector<FittingFile> files;
  std::vector<std::string> others;
  std::set<std::string> endings = endings_of_planes();
  for (std::string& name : names) {
    if (auto place = pattern.match(name)) {
      endings.insert(lower_ending_of(name));
      files.push_back({std::move(name), std::move(*place)});
    } else {
      others.push_back(std::move(name));
    }
  }
  const auto rest = std::ranges::stable_partition(
      others, [&](const std::string& name) { return endings.contains(lower_ending_of(name)); });
  const Index misfits = rest.begin() - others.begin();
  constexpr std::string_view code = "name_fits_no_pattern";
  if (files.empty() && others.empty()) {
    fail({ErrorKind::not_found, code, "pattern"},
         "there are no files for the pattern. It must name the folders that they lie in too, as "
         "'Images/{{z}}.tif' does.");
  }
  if (files.empty()) {
    fail({ErrorKind::mismatch, code, "pattern"},
         "no file fits the pattern, which must cover whole names such as {}.", others[0]);
  }
  if (misfits > 0) {
    const bool lies_above = std::ranges::count(others[0], '/') < pattern.depth();
    fail({ErrorKind::mismatch, code, "ignore"}, "{} does not fit the pattern{}. {}", others[0],
         misfits > 1 ? fmt::format(", like {}", counted(misfits - 1, "more file")) : "",
         lies_above ? advise_ignoring_level(others[0]) : advise_ignoring(others[0]));
  }
  return files;
}

std::string advise_ignoring(std::string_view name, std::string_view other) {
  constexpr std::string_view thumb = "_thumb";
  for (const std::string_view each : {name, other}) {
    if (const std::size_t at = to_lower(each).find(thumb); at != std::string::npos)
      return phrase("To leave out thumbnails, pass `ignore='*{}*'`.",
                    each.substr(at, thumb.size()));
  }
  return phrase("Change the pattern, or leave files out, as with `ignore='{}'`.", name);
}

}  // namespace voxmill
