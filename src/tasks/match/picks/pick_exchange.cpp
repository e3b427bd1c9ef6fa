#include "tasks/match/picks/pick_exchange.h"

#include <map>

#include "output/small_file.h"
#include "tasks/match/geometry.h"
#include "tasks/match/picks/pick_json.h"
#include "tasks/match/picks/pick_reading.h"
#include "tasks/match/picks/tomogram_names.h"

namespace voxmill::matching {
namespace {

/// Tells from the start of a file whether it has one of the formats that picks are written in.
bool is_picks(std::string_view start) {
  if (!is_text(start)) return false;
  const std::string text = to_lower(trim(start));
  const Row first = words_of(std::string_view(text).substr(0, text.find('\n')));
  constexpr std::size_t dynamo_columns = 26;
  return text.empty() || is_json_picks(text) || text.starts_with("x\ty\tz\t") ||
         text.find(kept_blocks_mark) != std::string::npos ||
         text.find("_rlncoordinatex") != std::string::npos ||
         text.find("_rlncenteredcoordinatex") != std::string::npos ||
         (first.size() >= dynamo_columns && first[1] == "1" &&
          std::ranges::all_of(first,
                              [](const std::string& word) { return to_real(word).has_value(); }));
}

constexpr FileKind picks_kind{"file of picks", "file of picks", is_picks};

}  // namespace

PickFile read_picks_of(const Path& path, const Volume& tomogram, const ExportOptions& options) {
  if (!(options.tilt_pixel_size.value_or(1) > 0))
    fail(ErrorKind::invalid_argument, "the tilt series' pixel size must be positive.");
  const bool is_file = !reader_of(tomogram, "the tomogram").file().empty();
  const PickFrame frame = frame_of(tomogram);
  PickSpace space{.tomogram = frame.stored(),
                  .name = options.name.empty() ? tomogram_stem(tomogram) : options.name,
                  .tilt_pixel_size = options.tilt_pixel_size,
                  .is_named = is_file || !options.name.empty(),
                  .number = options.name,
                  // With this format, `tilt_pixel_size` is meant for the file that is written.
                  .trusts_stated_size = options.format == "relion4"};
  if (options.name.empty()) space.other_names = {tomogram_name(tomogram)};
  PickFile file = read_pick_file(path, space, true);
  file.picks = frame.to_searched(std::move(file.picks));
  return file;
}

void write_lists(const Path& path, std::vector<PickList> lists, const ExportOptions& options,
                 const Context& context) {
  std::map<Path, std::string> texts;
  const auto add = [&](const Path& file, std::vector<PickList> own) {
    std::string text =
        naming(file.native(), [&] { return format_picks(file, std::move(own), options, context); });
    check_small_file(file, picks_kind, options.overwrite);
    if (!texts.emplace(file, std::move(text)).second)
      fail(ErrorKind::mismatch, "{}: two tomograms have this name.", file.native());
  };
  const bool is_pattern = path.native().find(name_mark) != std::string::npos;
  if (is_pattern) {
    for (PickList& list : lists) {
      const std::string name = options.name.empty() ? list.name : options.name;
      if (name.empty() || name == "." || name == ".." || name.find('/') != std::string::npos)
        fail(ErrorKind::mismatch, "{}: the name '{}' cannot be a part of a path.", path.native(),
             name);
      add(with_name(path, name), {std::move(list)});
    }
  } else {
    add(path, std::move(lists));
  }
  if (options.dry_run) return;
  for (const auto& [file, text] : texts) {
    if (is_pattern) make_folders(parent_folder(file));
    publish_small_file(file, text, picks_kind, options.overwrite);
  }
  context.release_notes();
}

}  // namespace voxmill::matching
