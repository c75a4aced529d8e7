#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hyperslab::npy {

/// Reads the Python literal that a .npy header is, token by token. It evaluates nothing.
/// Anything unexpected throws CorruptFileError.
class LiteralReader {
   public:
    explicit LiteralReader(std::string_view text) : text_(text) {}

    /// The next character that is not white space, or 0 at the end.
    char peek();
    /// Consumes `token` if it is next.
    bool accept(char token);
    void expect(char token);
    void expect_end();

    /// What is between the quotes, with escapes left as they are.
    std::string_view string();
    /// Not negative, and below 2^63.
    std::int64_t number();
    bool boolean();
    /// Any literal, however deep.
    void skip_value();

    /// Calls `item` for each value between the brackets.
    template <class Item>
    void sequence(char open, char close, const Item& item) {
        expect(open);
        while (!accept(close)) {
            item();
            if (!accept(',')) {
                expect(close);
                return;
            }
        }
    }

    [[nodiscard]] std::size_t position() const { return position_; }
    /// The text from `start` to here, as Python 3 source in UTF-8.
    void copy_since(std::size_t start, bool is_latin1, std::string& out) const;
    [[noreturn]] void fail(std::string_view expected) const;

   private:
    std::string_view text_;
    std::size_t position_ = 0;
    /// Where Python 2 put an L after a number.
    std::vector<std::size_t> long_suffixes_;
};

}  // namespace hyperslab::npy
