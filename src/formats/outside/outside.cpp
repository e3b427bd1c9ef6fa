#include "formats/outside/outside.h"

#include <atomic>
#include <numeric>

#include "base/error.h"
#include "formats/gaps.h"
#include "formats/outside/readers.h"
#include "formats/table.h"
#include "volume/lazy_source.h"
#include "volume/units.h"

namespace voxmill {
namespace {

std::atomic<OutsideReaders> outside_readers = nullptr;

std::optional<double> stated_number(const Json& value) {
  return value.is_number() ? std::optional(value.real("a number")) : std::nullopt;
}

std::vector<Dimension> outside_dimensions(const Json& listed) {
  std::vector<Dimension> dimensions;
  for (const Json& each : listed.items()) {
    const char letter = each["letter"].string("an axis").at(0);
    const std::string unit = each["unit"].string_or("");
    dimensions.push_back({letter, stated_number(each["scale"]),
                          stated_number(each["translation"]).value_or(0),
                          (letter == 't' ? time_unit(unit) : length_unit(unit)).value_or("")});
  }
  return dimensions;
}

std::vector<Gap> outside_gaps(const Json& listed, const std::vector<Dimension>& dimensions,
                              const Shape& shape) {
  std::string letters;
  for (const Dimension& dimension : dimensions) letters += dimension.letter;
  std::vector<Gap> gaps;
  for (const Json& gap : listed.items()) {
    Box box = Box::of(shape);
    for (std::size_t i = 0; i < letters.size(); ++i) {
      box = box.with(
          static_cast<int>(rank - letters.size() + i),
          {gap["begin"].items().at(i).integer("a gap"), gap["end"].items().at(i).integer("a gap")});
    }
    gaps.push_back({box, phrase("the planes {} were never written. Leave them out with `crop=`, or "
                                "have zeros in their place with `skip_broken`.",
                                describe_ranges(box, shape, letters))});
  }
  return gaps;
}

/// Adds the gaps to a lazy source, and the file's name to its errors.
class OutsideSource final : public Source {
 public:
  OutsideSource(Layout layout, SourcePtr voxels, const Path& file)
      : Source(std::move(layout)), voxels_(std::move(voxels)), name_(file.native()) {}

  std::unique_ptr<Reader> open_reader() const override { return std::make_unique<Naming>(*this); }

 private:
  class Naming final : public Reader {
   public:
    explicit Naming(const OutsideSource& source)
        : reader_(source.voxels_->open_reader()), name_(source.name_) {}

    void read(const View& out, Worker& worker) override {
      naming(name_, [&] { reader_->read(out, worker); });
    }

   private:
    std::unique_ptr<Reader> reader_;
    std::string_view name_;
  };

  SourcePtr voxels_;
  std::string name_;
};

StoredImage stored_image_of(OutsideImage outside, const Path& file) {
  const Json& facts = outside.facts;
  StoredImage image{facts["format"].string_or(""), facts["details"].string_or("")};
  image.keeps_file_open = true;
  image.dimensions = outside_dimensions(facts["dimensions"]);
  for (const Json& level : facts["levels"].items()) {
    image.levels.push_back({fmt::to_string(image.levels.size()), level["shape"].integers("a shape"),
                            outside_dimensions(level["dimensions"])});
  }
  image.image_name = facts["name"].string_or("");
  image.acquired = facts["acquired"].string_or("");
  for (const Json& channel : facts["channels"].items()) {
    image.channels.push_back(
        {channel["name"].string_or(""), parse_colour(channel["colour"].string_or("")),
         stated_number(channel["excitation"]), stated_number(channel["emission"])});
  }
  drop_unchosen_colours(image.channels);
  image.files = {file};
  for (const Json& other : facts["files"].items()) image.files.emplace_back(other.string("a file"));
  for (const Json& note : facts["notes"].items()) {
    image.notes.push_back(make_note(note["code"].string_or(""), "{}", note["text"].string_or("")));
    image.notes.back().is_warning = note["is_warning"].is_true();
  }
  const SourcePtr voxels = make_lazy_source(std::move(outside.voxels));
  Source::Layout layout = voxels->layout();
  layout.gaps = outside_gaps(facts["gaps"], image.dimensions, layout.shape);
  image.source = std::make_shared<OutsideSource>(std::move(layout), voxels, file);
  return image;
}

[[noreturn]] void refuse_with_way_out(const OutsideFile& file, const Error& refusal) {
  const bool is_unknown = refusal.code() == "unknown_format";
  std::string text = refusal.what();
  if (!file.cause.empty()) text += " " + file.cause;
  if (file.lacks_readers && !is_unknown) fail(refusal, "{} {}", text, install_advice);
  if (refusal.code() == "format_not_read") text += fmt::format(" {}", export_advice);
  fail(refusal, "{}", text);
}

}  // namespace

void set_outside_readers(OutsideReaders readers) {
  outside_readers = readers;
}

bool may_be_foreign(const Path& file) {
  const std::string ending = to_lower(file.extension().native());
  return !ending.empty() && std::ranges::none_of(all_formats(), [&](const Format& format) {
    const auto has = [&](std::string_view endings) {
      return std::ranges::count(split(endings, ' '), ending) > 0;
    };
    return format.is_read() && (has(format.endings) || has(format.writer.endings));
  });
}

bool is_left_to_outside(const Error& error, const Path& file) {
  const std::string& code = error.code();
  return code == "format_not_read" || code == "variant_not_read" || code == "unknown_page_order" ||
         (code == "unknown_format" && may_be_foreign(file));
}

StoredImage open_outside(const OpenRequest& request, std::string_view format,
                         const Error& refusal) {
  const OutsideReaders readers = outside_readers;
  const OutsideFile file =
      readers != nullptr ? readers(request.path, format) : OutsideFile{.lacks_readers = true};
  if (file.image_count == 0) refuse_with_way_out(file, refusal);
  if (request.image.value_or(0) >= file.image_count) {
    fail(ErrorKind::mismatch, "there is no image {}: it holds {}, counted from 0.",
         request.image.value_or(0), file.image_count);
  }
  const auto open_image = [open = file.open, path = request.path, level = request.options.level](
                              Index number) { return stored_image_of(open(number, level), path); };
  StoredImage image = open_image(request.image.value_or(0));
  if (!request.image && file.image_count > 1) {
    image.images.resize(file.image_count);
    std::iota(image.images.begin(), image.images.end(), 0);
    image.open_image = open_image;
  }
  return image;
}

}  // namespace voxmill
