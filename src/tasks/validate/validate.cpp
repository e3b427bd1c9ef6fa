#include "base/fingerprint.h"
#include "base/json/json.h"
#include "engine/batch.h"
#include "store/remote/remote.h"
#include "store/zip.h"
#include "tasks/validate/hierarchy.h"
#include "tasks/validate/quantiles.h"
#include "tasks/validate/voxels.h"

namespace voxmill::validation {
namespace {

/// Adds to `result` what is wrong with the voxels and the stored quantiles of the images.
void check_deeply(const Path& root, const ReadableImages& images, Validation& result,
                  Context& context) {
  std::vector<Validation> parts(images.keys.size());
  run_batch(images.sizes, "validating", context, [&](Index i, Context& own) {
    const Findings findings(parts[i] = {}, images.keys[i]);
    const Path folder = without_trailing_slash(root / images.keys[i]);
    naming(folder.native(), [&] {
      findings.catch_faults([&] {
        const ImageGroup image = open_image_group(folder);
        check_voxels(image, findings, own);
        // A level 0 that cannot be read has its error already.
        const std::string finest = join_key(findings.key(), image.multiscale.datasets[0].path);
        if (std::ranges::count(parts[i].errors, finest, &Validation::Remark::path) == 0)
          check_stored_quantiles(folder, findings, own);
      });
    });
    return Report{};
  });
  for (const Validation& part : parts) {
    for (const auto list : {&Validation::errors, &Validation::warnings, &Validation::advice})
      (result.*list).insert((result.*list).end(), (part.*list).begin(), (part.*list).end());
  }
}

/// An error of a reader starts with the full name of its file, which the finding's path repeats.
void shorten_file_names(const std::string& root, Validation& result) {
  for (auto& [path, message, code] : result.errors) {
    for (const std::string& prefix : {join_key(root, path) + ": ", root + "/"}) {
      if (message.starts_with(prefix)) message.erase(0, prefix.size());
    }
  }
}

}  // namespace
}  // namespace voxmill::validation

namespace voxmill {

std::string Validation::json() const {
  Json result = Json::Object{{"valid", errors.empty()}, {"images", images}};
  for (const auto& [key, findings] :
       {std::pair("errors", &errors), {"warnings", &warnings}, {"advice", &advice}}) {
    Json& list = result.member(key) = Json::Array{};
    for (const auto& [path, message, code] : *findings)
      list.push_back(Json::Object{
          {"path", valid_utf8(path)}, {"message", valid_utf8(message)}, {"code", code}});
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
  const validation::ReadableImages images = validation::check_hierarchy(path, result);
  Context context(run);
  if (options.deep && !images.keys.empty()) validation::check_deeply(path, images, result, context);
  validation::shorten_file_names(name, result);
  context.release_notes();
  return result;
}

}  // namespace voxmill
