#include "formats/table.h"

#include "base/error.h"
#include "formats/edf/edf.h"
#include "formats/em/em.h"
#include "formats/frames/fits_format.h"
#include "formats/frames/png_format.h"
#include "formats/hdf5/bigdataviewer.h"
#include "formats/hdf5/image.h"
#include "formats/mrc/mrc.h"
#include "formats/ome_zarr/format.h"
#include "formats/tiff/tiff.h"

namespace voxmill {
namespace {

using std::string_view_literals::operator""sv;

bool is_leica_lif(const Path& /*file*/, std::string_view start) {
  return start.size() > 14 && start.starts_with("p\0\0\0"sv) && start[8] == '*' && start[13] == '<';
}

bool has_ending_among(std::string_view endings, const Path& path) {
  const std::string own = to_lower(path.extension().native());
  return !own.empty() && std::ranges::count(split(endings, ' '), own) > 0;
}

bool has_content_of(const Format& format, const Path& file, std::string_view start) {
  return (!format.signature.empty() && start.starts_with(format.signature)) ||
         (format.recognises != nullptr && format.recognises(file, start));
}

std::string join_with_or(std::span<const std::string_view> words) {
  if (words.size() < 2) return fmt::to_string(fmt::join(words, ""));
  return fmt::format("{} or {}", fmt::join(words.first(words.size() - 1), ", "), words.back());
}

}  // namespace

std::span<const Format> all_formats() {
  static const std::array table = std::to_array<Format>({
      zarr_folder_format,
      zarr_archive_format,
      hdf5_format,
      tiff_format,
      ome_companion_format,
      edf_format,
      fits_format,
      png_format,
      bigdataviewer_format,
      em_format,
      {"Zeiss CZI", ".czi", "ZISRAWFILE"},
      {"Zeiss ZVI", ".zvi"},
      {"Nikon ND2", ".nd2", "\xDA\xCE\xBE\x0A"},
      {"Leica LIF", ".lif .lof .xlef .xlif .xlcf .xllf", "", is_leica_lif},
      {"Olympus OIR", "", "OLYMPUSRAWFORMAT"},
      {"Olympus OIB", ".oib"},
      {"Olympus OIF", ".oif"},
      {"Olympus VSI", ".vsi"},
      {"Olympus VSI (ETS)", "", "SIS\0"sv},
      {"MetaMorph ND", "", "\"NDInfoFile\""},
      {"3DHISTECH MRXS", ".mrxs"},
      {"Gatan DM3", ".dm3"},
      {"Gatan DM4", ".dm4"},
      {"ICS", ".ics"},
      {"DICOM", ".dcm"},
      {"NIfTI", ".nii"},
      {"NRRD", "", "NRRD000"},
      {"JPEG", ".jpg"},
      mrc_format,  // It has no signature, only a plausible header, so it must come last.
  });
  return table;
}

const Format* format_of_file(const Path& file, std::string_view start) {
  for (const Format& format : all_formats()) {
    if (has_content_of(format, file, start)) return &format;
  }
  for (const Format& format : all_formats()) {
    if (!format.is_read() && has_ending_among(format.endings, file)) return &format;
  }
  return nullptr;
}

const Format* format_of_output(const Path& output) {
  for (const Format& format : all_formats()) {
    if (has_ending_among(format.writer.endings, output)) return &format;
  }
  return nullptr;
}

std::string list_output_endings() {
  std::vector<std::string_view> endings;
  for (const Format& format : all_formats()) {
    if (!format.writer.endings.empty()) endings.push_back(split(format.writer.endings, ' ')[0]);
  }
  return join_with_or(endings);
}

std::string list_format_names(bool (*wanted)(const Format&)) {
  std::vector<std::string_view> names;
  for (const Format& format : all_formats()) {
    if (wanted(format)) names.push_back(format.name);
  }
  return join_with_or(names);
}

void refuse_format(std::string_view name) {
  fail({ErrorKind::unsupported, "format_not_read"},
       "it is in the format {}, which voxmill does not read by itself.", name);
}

bool is_file_of(const Format& format, const Path& file) {
  return has_ending_among(format.endings, file) ||
         (is_file(file) && has_content_of(format, file, File::open(file).read_start(kibibyte)));
}

}  // namespace voxmill
