#include "base/fingerprint.h"
#include "base/json/json.h"
#include "engine/batch.h"
#include "store/remote/remote.h"
#include "store/zip.h"
#include "tasks/validate/hierarchy.h"
#include "tasks/validate/quantiles.h"
#include "tasks/validate/voxels.h"

namespace voxmill {

std::string Validation::json() const {
  Json result = Json::Object{{"valid", errors.empty()}, {"images", images}};
  for (const auto& [key, remarks] :
       {std::pair("errors", &errors), {"warnings", &warnings}, {"advice", &advice}}) {
    Json& list = result.member(key) = Json::Array{};
    for (const auto& [path, message] : *remarks)
      list.push_back(Json::Object{{"path", valid_utf8(path)}, {"message", valid_utf8(message)}});
  }
  return result.dump();
}

Validation validate(const std::filesystem::path& given, const ValidateOptions& options,
                    const RunOptions& run) {
  const Path path = without_trailing_slash(given);
  const std::string& name = path.native();
  check_url(path);
  if (is_url(path))
    fail(ErrorKind::unsupported, "{}: only local files are validated. Copy the data here first.",
         name);
  Validation result;
  if (!is_folder(path) && archive_of(path).empty()) {
    if (!is_present(path)) fail(ErrorKind::not_found, "{}: there is no such file or folder.", name);
    if (path.extension() != ".json" && path.filename() != ".zattrs")
      fail(ErrorKind::unsupported,
           "{}: only OME-Zarr is validated, or a JSON file of its attributes.", name);
    if (options.deep)
      fail(ErrorKind::invalid_argument, "{}: `deep` needs the image, not a file of its metadata.",
           name);
    validation::check_document(path, result);
    return result;
  }
  const validation::SoundImages sound = validation::check_hierarchy(path, result);
  Context context(run);
  if (options.deep && !sound.keys.empty()) {
    std::vector<Validation> parts(sound.keys.size());
    run_batch(sound.sizes, "validating", context, [&](Index i, Context& own) {
      const validation::Remarks remarks(parts[i] = {}, sound.keys[i]);
      const Path folder = without_trailing_slash(path / sound.keys[i]);
      naming(folder.native(), [&] {
        remarks.attempt([&] {
          const ImageGroup image = open_image_group(folder);
          validation::check_voxels(image, remarks, own);
          // A level 0 that cannot be read has its error already.
          const std::string finest = join_key(remarks.key(), image.multiscale.datasets[0].path);
          if (std::ranges::count(parts[i].errors, finest, &Validation::Remark::path) == 0)
            check_stored_quantiles(folder, remarks, own);
        });
      });
      return Report{};
    });
    for (const Validation& part : parts) {
      for (const auto list : {&Validation::errors, &Validation::warnings, &Validation::advice})
        (result.*list).insert((result.*list).end(), (part.*list).begin(), (part.*list).end());
    }
  }
  // A remark has its place beside it.
  for (Validation::Remark& remark : result.errors) {
    const std::string own = join_key(name, remark.path);
    if (remark.message.starts_with(own + ": ")) remark.message.erase(0, own.size() + 2);
    if (remark.message.starts_with(name + "/")) remark.message.erase(0, name.size() + 1);
  }
  context.release_notes();
  return result;
}

}  // namespace voxmill
