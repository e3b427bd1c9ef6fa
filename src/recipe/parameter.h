#pragma once

#include <array>
#include <filesystem>
#include <variant>

#include "base/json/json.h"
#include "voxmill/dtype.h"
#include "voxmill/options.h"

// Each operation and each struct of options has one table of parameters. The command's flags,
// Python's keywords and the arguments in a recipe all come from it.

namespace voxmill {

using NumberPair = std::pair<double, double>;
using NumberTriple = std::array<double, 3>;
/// The text after a flag always names a file.
using NumbersOrFile = std::variant<std::vector<double>, std::filesystem::path>;

/// The member that holds a parameter's value. Its type decides which values are taken, and its
/// initial value is the default.
using ParameterField =
    std::variant<bool*, int*, std::int64_t*, double*, std::string*, std::filesystem::path*,
                 NumberPair*, std::optional<int>*, std::optional<std::int64_t>*,
                 std::optional<double>*, std::optional<DType>*, std::optional<NumberPair>*,
                 std::vector<std::int64_t>*, std::vector<double>*, std::vector<std::string>*,
                 std::vector<Slice>*, std::vector<std::vector<std::int64_t>>*,
                 std::optional<std::vector<std::int64_t>>*, std::optional<std::vector<double>>*,
                 std::map<char, Slice>*, NumberTriple*, NumbersOrFile*>;

/// What only some parameters have.
struct ParameterTraits {
  /// The flag's name, if that is not the parameter's. Underscores stand for dashes.
  std::string_view flag;
  std::int64_t least = 0;  ///< The least whole number that the flag takes.
  /// A word, such as "auto", that leaves an optional field unset or a list empty.
  std::string_view unset;
  /// A word, such as "none", that sets an optional list to an empty one.
  std::string_view empty;
  bool is_size = false;  ///< Whether it counts bytes, and also takes text such as "512M".
  bool repeats = false;  ///< Whether each use of the flag adds one element to a list.
  /// Whether it says where a file is, or what to do about an existing output. Such a value is left
  /// out when runs are compared, and out of an image's metadata.
  bool is_circumstance = false;
  /// Whether recipes leave it out while it is empty. A parameter that is newer than the release has
  /// this, so that the runs which the release has left unfinished are still recognised.
  bool is_recorded_if_given = false;
  std::string_view other_flag;  ///< Another spelling of the flag, which the help does not show.
};

struct Parameter {
  std::string_view name;  ///< Its keyword in Python, and its key in a recipe.
  ParameterField field;
  std::string_view placeholder;  ///< Stands for the flag's value in the help. A switch has none.
  std::string_view help;         ///< A parameter without help has no flag.
  ParameterTraits traits;
  std::string_view group;  ///< The heading of the help that it stands under; see `grouped`.

  std::string_view flag() const { return traits.flag.empty() ? name : traits.flag; }

  Json value() const;
  /// Returns false for a value of another type. Null unsets an optional field, and leaves any other
  /// as it is. A single value stands for a list of one.
  [[nodiscard]] bool take(const Json& given) const;
  /// Says what `take` wants, as "two numbers".
  std::string expected() const;
  /// The value that the text after the flag stands for. Throws if there is none.
  Json parse(std::string_view text) const;
};

/// A table. It points into the options that it was made for, and must not outlive them.
using Parameters = std::vector<Parameter>;

/// Joins tables, whose parameters then stand under these headings.
Parameters grouped(const std::vector<std::pair<std::string_view, Parameters>>& groups);
Parameters operator+(Parameters first, const Parameters& second);

/// Throws an Error with the code "unknown_option" if there is none of this name.
const Parameter& parameter_named(const Parameters& parameters, std::string_view name);

/// Sets the parameters that the members of `arguments` name. Throws for one that is not there, and
/// with the code "wrong_type" for a value of another type.
void set_arguments(const Parameters& parameters, const Json& arguments);

/// Sets the parameters that a stored `object` has members for, and ignores its other members.
void set_recorded(const Parameters& parameters, const Json& object);

}  // namespace voxmill
