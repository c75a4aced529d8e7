// The exceptions of the library. A wrong call throws std::invalid_argument or std::out_of_range.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace hyperslab {

/// Joins text and numbers into a message.
template <class... Parts>
std::string concat(const Parts&... parts) {
    std::string text;
    const auto append = [&text]<class Part>(const Part& part) {
        if constexpr (std::is_arithmetic_v<Part>) {
            text += std::to_string(part);
        } else {
            text += std::string_view(part);
        }
    };
    (append(parts), ...);
    return text;
}

class Error : public std::runtime_error {
   public:
    using std::runtime_error::runtime_error;
};

/// A file is missing a part, is too short, contradicts itself or changed while it was open.
class CorruptFileError : public Error {
   public:
    using Error::Error;
};

/// A writer has begun a file, but nothing in it can be read yet. That stays so if it was killed.
class UnfinishedError : public CorruptFileError {
   public:
    using CorruptFileError::CorruptFileError;
};

/// A file may be sound, but uses something that this library does not read.
class UnsupportedError : public Error {
   public:
    using Error::Error;
};

/// `File::follow` has waited in vain.
class TimeoutError : public Error {
   public:
    using Error::Error;
};

/// The operating system refused the path that the caller named. `code()` is an errno value.
class SystemError : public Error {
   public:
    SystemError(int code, std::string path, const std::string& message)
        : Error(message), code_(code), path_(std::move(path)) {}
    [[nodiscard]] int code() const { return code_; }
    [[nodiscard]] const std::string& path() const { return path_; }

   private:
    int code_;
    std::string path_;
};

/// Runs `work`, and puts `context()` before the message of a damaged or unsupported file's error.
template <class Context, class Work>
decltype(auto) with_context(const Context& context, const Work& work) {
    try {
        return work();
    } catch (const UnfinishedError& error) {
        throw UnfinishedError(concat(context(), ": ", error.what()));
    } catch (const CorruptFileError& error) {
        throw CorruptFileError(concat(context(), ": ", error.what()));
    } catch (const UnsupportedError& error) {
        throw UnsupportedError(concat(context(), ": ", error.what()));
    }
}

}  // namespace hyperslab
