// The compiled part of fmt, for a build that cannot use its shared library: see Runtime.cmake.

#include <fmt/format-inl.h>

template std::locale fmt::locale_ref::get<std::locale>() const;

namespace fmt::detail {

template dragonbox::decimal_fp<float> dragonbox::to_decimal(float) noexcept;
template dragonbox::decimal_fp<double> dragonbox::to_decimal(double) noexcept;
template thousands_sep_result<char> thousands_sep_impl(locale_ref);
template char decimal_point_impl(locale_ref);

}  // namespace fmt::detail
