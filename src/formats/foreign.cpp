#include "formats/foreign.h"

#include "base/error.h"

namespace voxmill {

void refuse_format(std::string_view name) {
  fail(ErrorKind::unsupported, "it is in the format {}, which is not read. {}", name,
       export_advice);
}

void refuse_foreign_content(std::string_view start) {
  using std::string_view_literals::operator""sv;
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> signatures{{
      {"ZISRAWFILE", "Zeiss CZI"},
      {"\xDA\xCE\xBE\x0A", "Nikon ND2"},
      {"OLYMPUSRAWFORMAT", "Olympus OIR"},
      {"SIS\0"sv, "Olympus VSI (ETS)"},
      {"NRRD000", "NRRD"},
      {"\x89PNG", "PNG"},
      {"\"NDInfoFile\"", "MetaMorph ND"},
  }};
  for (const auto& [signature, name] : signatures) {
    if (start.starts_with(signature)) refuse_format(name);
  }
  if (start.size() > 14 && start.starts_with("p\0\0\0"sv) && start[8] == '*' && start[13] == '<')
    refuse_format("Leica LIF");
  if (trim(start).starts_with('<') && start.find("<SpimData") != std::string_view::npos) {
    fail(ErrorKind::unsupported,
         "it is BigDataViewer's XML, whose views are not put together. Name one view in its HDF5 "
         "file, as in FILE.h5::/t00000/s00/0/cells, or export the image from Fiji as OME-TIFF.");
  }
}

void refuse_foreign_ending(const Path& path) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 14> endings{{
      {".czi", "Zeiss CZI"},
      {".zvi", "Zeiss ZVI"},
      {".nd2", "Nikon ND2"},
      {".lif", "Leica LIF"},
      {".oib", "Olympus OIB"},
      {".oif", "Olympus OIF"},
      {".vsi", "Olympus VSI"},
      {".mrxs", "3DHISTECH MRXS"},
      {".dm3", "Gatan DM3"},
      {".dm4", "Gatan DM4"},
      {".ics", "ICS"},
      {".dcm", "DICOM"},
      {".nii", "NIfTI"},
      {".jpg", "JPEG"},
  }};
  const std::string own = to_lower(path.extension().native());
  for (const auto& [ending, name] : endings) {
    if (own == ending) refuse_format(name);
  }
}

}  // namespace voxmill
