#pragma once

#include "base/view.h"

namespace voxmill {

/// The 1024 bytes that begin an MRC2014 file, as they lie in it.
struct MrcHeader {
  std::array<std::int32_t, 3> size{};  ///< The counts of columns, rows and sections.
  std::int32_t mode = 0;
  std::array<std::int32_t, 3> start{};     ///< The first column, row and section.
  std::array<std::int32_t, 3> sampling{};  ///< The voxels along the cell's x, y and z.
  std::array<float, 3> cell{};             ///< The unit is angstroms, along x, y and z.
  std::array<float, 3> cell_angles{90, 90, 90};
  /// The axes of the columns, rows and sections, where x is 1 and z is 3.
  std::array<std::int32_t, 3> axis_of{1, 2, 3};
  float min = 0;
  float max = 0;
  float mean = 0;
  std::int32_t space_group = 0;
  std::int32_t extended_bytes = 0;
  std::array<char, 12> extra_and_type{};
  std::int32_t version = 20141;
  std::array<char, 40> extra{};
  std::int32_t imod_stamp = 0;
  std::int32_t imod_flags = 0;
  std::array<char, 36> more_extra{};
  std::array<float, 3> origin{};  ///< The unit is angstroms, along x, y and z.
  std::array<char, 4> map{'M', 'A', 'P', ' '};
  std::array<std::uint8_t, 4> machine_stamp{0x44, 0x44, 0, 0};
  float deviation = 0;
  std::int32_t label_count = 0;
  std::array<char, 800> labels{};
};

static_assert(sizeof(MrcHeader) == 1024);

inline constexpr std::array<std::pair<std::int32_t, DType>, 6> mrc_modes{{
    {0, DType::int8},
    {1, DType::int16},
    {2, DType::float32},
    {4, DType::complex64},
    {6, DType::uint16},
    {12, DType::float16},
}};

}  // namespace voxmill
