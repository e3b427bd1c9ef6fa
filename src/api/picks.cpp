// What can be done with the result of a search.

#include "api/match_state.h"
#include "base/bytes.h"
#include "store/staging.h"
#include "voxmill/voxmill.h"

namespace voxmill {
namespace {

const Volume& map_of(const Match::State& state, std::size_t i) {
  if (state.maps.empty()) fail(ErrorKind::mismatch, "a dry run has no results.");
  return state.maps[i];
}

}  // namespace

Volume Match::scores() const {
  return map_of(*state_, 0);
}

Volume Match::rotation_index() const {
  return map_of(*state_, 1);
}

const std::vector<Rotation>& Match::rotations() const {
  return state_->rotations;
}

double Match::sigma() const {
  return state_->record.totals.sigma;
}

const Report& Match::report() const {
  return state_->report;
}

std::vector<Pick> Match::pick(const PickOptions& options, const RunOptions& run) const {
  Context context(run);
  const MatchMaps maps{input_of(scores(), "the scores"),
                       input_of(rotation_index(), "the rotation index")};
  auto picks = naming(state_->folder.native(), [&] {
    return pick_peaks(maps, state_->record, state_->rotations, options, context);
  });
  context.release_notes();
  return picks;
}

void Match::write_picks(const std::filesystem::path& path, const std::vector<Pick>& picks,
                        const ExportOptions& options, const RunOptions& run) const {
  const Context context(run);
  const std::string& name = path.native();
  const std::string text =
      naming(name, [&] { return format_picks(path, picks, state_->record, options, context); });
  if (is_present(path)) {
    if (!options.overwrite)
      fail(ErrorKind::exists, "{}: it exists already. Pass --overwrite to replace it.", name);
    const bool is_text =
        is_file(path) && File::open(path).read_start(kibibyte).find('\0') == std::string::npos;
    if (!is_text || path.filename() == record_file)
      fail(ErrorKind::exists,
           "{}: it is no file of picks, so it is not replaced. Choose another output.", name);
  }
  Staging staging(name + ".partial", Json::Object{{"task", "pick"}});
  File file = File::create(staging.content());
  file.write(0, bytes_of(text));
  file.sync();
  file.close();
  staging.publish(staging.content(), path);
  context.release_notes();
}

Match open_match(const std::filesystem::path& folder) {
  auto state = std::make_shared<Match::State>(
      Match::State{.record = read_record(folder), .folder = without_trailing_slash(folder)});
  state->rotations = read_rotations(folder / rotations_file);
  for (const std::string_view stem : map_stems) {
    const Input map =
        input_of(state->maps.emplace_back(open(folder / state->record.map_file(stem))), "a map");
    if (map.shape() != state->record.shape)
      fail(ErrorKind::corrupt, "{}: its shape is not the one in {}.", map.file(), record_file);
  }
  return Match(state);
}

}  // namespace voxmill
