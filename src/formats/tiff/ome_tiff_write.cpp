// The file is a header, the OME-XML, all planes in order, and then a directory for each. As every
// offset is known beforehand, threads write planes side by side, which libtiff would not allow.

#include "base/bytes.h"
#include "base/error.h"
#include "formats/tiff/chain.h"
#include "formats/tiff/ome_xml.h"
#include "formats/tiff/tiff.h"
#include "volume/raw.h"
#include "volume/units.h"

namespace voxmill {
namespace {

constexpr Index header_bytes = 16;

enum class FieldType : std::uint8_t { text = 2, short16 = 3, long32 = 4, long64 = 16 };

template <class T>
void append(std::string& out, T value) {
  out += text_of(std::as_bytes(std::span(&value, 1)));
}

Index data_offset(const std::string& xml) {
  return round_up(header_bytes + std::ssize(xml) + 1, 4 * kibibyte);
}

class OmeTiffSink final : public RawSink {
 public:
  OmeTiffSink(const Path& path, const Info& info, std::string xml)
      : RawSink(path, info.shape, info.dtype, data_offset(xml)),
        shape_(info.shape),
        dtype_(info.dtype),
        xml_(std::move(xml)) {}

 protected:
  void write_metadata(const File& file) const override {
    const Index planes = product(shape_) / (shape_[axis_y] * shape_[axis_x]);
    Index at = round_up(data_offset(xml_) + planes * plane_bytes(), 8);
    std::string out("II+\0\x08\0\0\0", 8);
    append(out, at);
    file.write(0, bytes_of(out + xml_ + '\0'));
    out.clear();
    for (Index plane = 0; plane < planes; ++plane) {
      append_directory(out, plane);
      const bool last = plane + 1 == planes;
      append(out, last ? Index{0} : at + std::ssize(out) + 8);
      if (last || std::ssize(out) >= raw_piece_bytes) {
        file.write(at, bytes_of(out));
        at += std::ssize(out);
        out.clear();
      }
    }
  }

 private:
  Index plane_bytes() const { return shape_[axis_y] * shape_[axis_x] * item_size(dtype_); }

  void append_directory(std::string& out, Index plane) const {
    const auto field = [&](std::uint16_t tag, FieldType type, Index value, Index count = 1) {
      append(out, tag);
      append(out, static_cast<std::uint16_t>(type));
      append(out, count);
      append(out, value);
    };
    const char kind = dtype_kind(dtype_);
    const Index sample_format =
        kind == 'c' ? 6 : 1 + static_cast<Index>(std::string_view("uif").find(kind));
    append(out, Index{plane == 0 ? 11 : 10});
    field(256, FieldType::long32, shape_[axis_x]);          // ImageWidth
    field(257, FieldType::long32, shape_[axis_y]);          // ImageLength
    field(258, FieldType::short16, 8 * item_size(dtype_));  // BitsPerSample
    field(259, FieldType::short16, 1);                      // Compression: none
    field(262, FieldType::short16, 1);                      // PhotometricInterpretation: 0 is black
    if (plane == 0) field(270, FieldType::text, header_bytes, std::ssize(xml_) + 1);  // Description
    field(273, FieldType::long64, data_offset(xml_) + plane * plane_bytes());  // StripOffsets
    field(277, FieldType::short16, 1);                                         // SamplesPerPixel
    field(278, FieldType::long32, shape_[axis_y]);                             // RowsPerStrip
    field(279, FieldType::long64, plane_bytes());                              // StripByteCounts
    field(339, FieldType::short16, sample_format);                             // SampleFormat
  }

  Shape shape_;
  DType dtype_;
  std::string xml_;
};

}  // namespace

std::optional<DType> ome_tiff_dtype_for(DType dtype) {
  if (dtype == DType::boolean) return DType::uint8;
  if (dtype == DType::float16) return DType::float32;
  return ome_type_name(dtype).empty() ? std::nullopt : std::optional(dtype);
}

SinkPtr make_ome_tiff_sink(const Path& path, const Info& info, std::string_view name,
                           std::vector<Remark>& notes) {
  if (std::ranges::max(info.shape) > std::numeric_limits<std::int32_t>::max()) {
    fail(ErrorKind::mismatch, "an axis is too long for OME-TIFF.");
  }
  if (const Index planes = info.shape[axis_t] * info.shape[axis_c] * info.shape[axis_z];
      planes > most_tiff_pages) {
    fail(ErrorKind::mismatch, "{} planes are more than the {} that libtiff reads. Write OME-Zarr.",
         planes, most_tiff_pages);
  }
  // OME would read a size without a unit as micrometers.
  const auto unitless = [&](int axis) {
    return info.axes[axis].scale != 1 && unit_symbol(info.axes[axis].unit).empty();
  };
  if (info.has_voxel_size && std::ranges::any_of(spatial_axes, unitless)) {
    notes.push_back(
        make_note("voxel_size_not_kept",
                  "a voxel size without a unit cannot be kept in OME-TIFF. Pass `unit=`."));
  }
  return std::make_shared<OmeTiffSink>(path, info, make_ome_xml(info, name));
}

}  // namespace voxmill
