#include "format/npy/literal.hpp"

#include <algorithm>
#include <charconv>

#include "hyperslab/error.hpp"

namespace hyperslab::npy {
namespace {

bool is_quote(char c) { return c == '\'' || c == '"'; }
bool is_space(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

}  // namespace

char LiteralReader::peek() {
    while (position_ < text_.size() && is_space(text_[position_])) ++position_;
    return position_ < text_.size() ? text_[position_] : '\0';
}

bool LiteralReader::accept(char token) {
    if (peek() != token) return false;
    ++position_;
    return true;
}

void LiteralReader::expect(char token) {
    if (!accept(token)) fail(std::string{'\'', token, '\''});
}

void LiteralReader::expect_end() {
    peek();
    if (position_ < text_.size()) fail("nothing more");
}

std::string_view LiteralReader::string() {
    accept('u');  // Python 2's mark for text
    const char quote = peek();
    if (!is_quote(quote)) fail("a string");
    const std::size_t start = ++position_;
    while (position_ < text_.size() && text_[position_] != quote) {
        position_ += text_[position_] == '\\' ? 2 : 1;
    }
    if (position_ >= text_.size()) fail("the end of a string");
    return text_.substr(start, position_++ - start);
}

std::int64_t LiteralReader::number() {
    const bool starts_with_zero = peek() == '0';
    std::int64_t value = 0;
    const auto parsed =
        std::from_chars(text_.data() + position_, text_.data() + text_.size(), value);
    if (parsed.ec != std::errc{} || value < 0) fail("a number from 0 to 2^63 - 1");
    if (starts_with_zero && value > 0) fail("a number without leading zeros");
    position_ = parsed.ptr - text_.data();
    if (accept('L')) long_suffixes_.push_back(position_ - 1);
    return value;
}

bool LiteralReader::boolean() {
    const std::string_view word = peek() == 'T' ? "True" : "False";
    if (!text_.substr(position_).starts_with(word)) fail("True or False");
    position_ += word.size();
    return word == "True";
}

void LiteralReader::skip_value() {
    for (std::size_t depth = 0;;) {
        const char next = peek();
        const bool closes = next == ')' || next == ']' || next == '}';
        if (depth == 0 && (closes || next == ',')) return;
        if (next == '\0') fail("a value");
        if (is_quote(next)) {
            string();
            continue;
        }
        if (next == '(' || next == '[' || next == '{') ++depth;
        if (closes) --depth;
        ++position_;
    }
}

void LiteralReader::copy_since(std::size_t start, bool is_latin1, std::string& out) const {
    out.clear();
    for (std::size_t at = start; at < position_; ++at) {
        const auto code = static_cast<unsigned char>(text_[at]);
        if (code == 'L' && std::ranges::binary_search(long_suffixes_, at)) continue;
        if (code >= 0x80 && is_latin1) {
            out += static_cast<char>(0xC0 | code >> 6);
            out += static_cast<char>(0x80 | (code & 0x3F));
        } else {
            out += text_[at];
        }
    }
}

void LiteralReader::fail(std::string_view expected) const {
    throw CorruptFileError(concat("the .npy header is damaged: expected ", expected,
                                  " at character ", std::min(position_, text_.size())));
}

}  // namespace hyperslab::npy
