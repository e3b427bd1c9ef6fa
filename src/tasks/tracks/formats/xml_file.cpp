#include "tasks/tracks/formats/xml_file.h"

#include "base/bytes.h"
#include "base/text.h"
#include "text/unicode.h"
#include "text/xml_text.h"

namespace voxmill::tracks {

XmlFile::XmlFile(const Path& path)
    : file_(File::create(path)), pending_("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n") {}

void XmlFile::begin_child() {
  if (place_ == Place::in_tag) pending_ += ">\n";
  place_ = Place::after_child;
}

void XmlFile::open(const char* name) {
  begin_child();
  pending_.append(2 * open_.size(), ' ').append("<").append(name);
  open_.push_back(name);
  place_ = Place::in_tag;
}

void XmlFile::escape(std::string_view content) {
  for (const char c : xml_characters(content)) {
    if (std::string_view("&<>\"\t\n\r").find(c) == std::string_view::npos) {
      pending_ += c;
    } else {
      pending_ += fmt::format("&#{};", int{c});
    }
  }
}

void XmlFile::attribute(std::string_view name, std::string_view value) {
  pending_.append(" ").append(name).append("=\"");
  escape(value);
  pending_ += '"';
}

void XmlFile::number(std::string_view name, std::string_view digits) {
  pending_.append(" ").append(name).append("=\"").append(digits).append("\"");
}

void XmlFile::number(std::string_view name, Index value) {
  number(name, fmt::to_string(value));
}

void XmlFile::text(std::string_view content) {
  pending_ += '>';
  escape(content);
  place_ = Place::after_text;
}

void XmlFile::insert(pugi::xml_node top) {
  for (std::vector waiting{top}; !waiting.empty();) {
    pugi::xml_node node = waiting.back();
    waiting.pop_back();
    node.set_value(xml_characters(node.value()).c_str());
    for (pugi::xml_attribute own : node.attributes())
      own.set_value(xml_characters(own.value()).c_str());
    waiting.insert(waiting.end(), node.begin(), node.end());
  }
  begin_child();
  XmlText out;
  top.print(out, "  ", pugi::format_default, pugi::encoding_utf8,
            static_cast<unsigned>(open_.size()));
  pending_ += out.text;
}

void XmlFile::close() {
  const char* const name = open_.back();
  open_.pop_back();
  if (place_ == Place::in_tag) {
    pending_ += " />\n";
  } else {
    pending_.append(place_ == Place::after_child ? 2 * open_.size() : 0, ' ');
    pending_.append("</").append(name).append(">\n");
  }
  place_ = Place::after_child;
  if (std::ssize(pending_) >= mebibyte) flush();
}

void XmlFile::flush() {
  file_.write(written_, voxmill::bytes_of(pending_));
  written_ += std::ssize(pending_);
  pending_.clear();
}

void XmlFile::finish() {
  flush();
  file_.close();
}

}  // namespace voxmill::tracks
