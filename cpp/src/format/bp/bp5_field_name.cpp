#include "format/bp/bp5_field_name.hpp"

#include <charconv>

namespace hyperslab::bp {
namespace {

[[noreturn]] void fail(std::string_view field) {
    throw CorruptFileError(
        concat("mmd.0 is damaged: the field name \"", field.substr(0, 80), "\" is malformed"));
}

class NameScanner {
   public:
    explicit NameScanner(std::string_view field) : field_(field), rest_(field) {}

    [[nodiscard]] std::string_view rest() const { return rest_; }
    bool accept(std::string_view text) {
        const bool found = rest_.starts_with(text);
        if (found) rest_.remove_prefix(text.size());
        return found;
    }
    void expect(std::string_view text) {
        if (!accept(text)) fail(field_);
    }
    std::string_view take(std::uint64_t length) {
        if (length > rest_.size()) fail(field_);
        const std::string_view taken = rest_.substr(0, length);
        rest_.remove_prefix(length);
        return taken;
    }
    std::uint64_t decimal() {
        std::uint64_t number = 0;
        const auto parsed = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
        if (parsed.ec != std::errc{}) fail(field_);
        take(static_cast<std::uint64_t>(parsed.ptr - rest_.data()));
        return number;
    }
    char hex_byte() {
        const std::string_view digits = take(2);
        std::uint8_t byte = 0;
        const char* end = &digits.back() + 1;
        if (std::from_chars(&digits.front(), end, byte, 16).ptr != end) fail(field_);
        return static_cast<char>(byte);
    }

   private:
    std::string_view field_;
    std::string_view rest_;
};

}  // namespace

Kind kind_of_field(std::string_view field) {
    if (field.starts_with("BPg")) return Kind::global_value;
    if (field.starts_with("BPl")) return Kind::local_value;
    if (field.starts_with("BPG")) return Kind::global_array;
    if (field.starts_with("BPL")) return Kind::local_array;
    if (field.starts_with("BPJ")) return Kind::joined_array;
    fail(field);
}

std::string_view without_prefix(std::string_view field) {
    NameScanner scanner(field);
    scanner.take(3);
    scanner.expect("_");
    return scanner.rest();
}

TypedName parse_typed_name(std::string_view field) {
    NameScanner scanner(field);
    TypedName parsed;
    scanner.take(3);
    parsed.derived = scanner.accept("-");
    if (parsed.derived) {
        const std::uint64_t length = scanner.decimal();
        scanner.expect("-");
        scanner.take(length);
    }
    scanner.expect(parsed.derived ? "-" : "_");
    parsed.size_bytes = scanner.decimal();
    scanner.expect("_");
    parsed.code = scanner.decimal();
    while (scanner.accept("+")) {
        if (scanner.accept("MM")) continue;
        const std::uint64_t length = scanner.decimal();
        scanner.expect("O");
        parsed.operator_name = scanner.take(length);
    }
    scanner.expect("_");
    if (parsed.code == bp5_struct_code) {
        while (!scanner.accept("_")) parsed.struct_id += scanner.hex_byte();
    }
    parsed.name = scanner.rest();
    return parsed;
}

}  // namespace hyperslab::bp
