// Just enough of a test harness: the build may fetch nothing, so there is no framework to use.
#pragma once

#include <stdexcept>
#include <string>

namespace check {

bool add_test(const char* name, void (*body)());
[[noreturn]] void fail(const char* file, int line, const char* what);

/// The message of the `Exception` that `work` throws. Not throwing fails the test.
template <class Exception, class Work>
std::string thrown(const Work& work) {
    try {
        work();
    } catch (const Exception& error) {
        return error.what();
    }
    fail(__FILE__, __LINE__, "the expected exception was not thrown");
}

}  // namespace check

#define TEST(name)                                                 \
    static void name();                                            \
    static const bool name##_added = check::add_test(#name, name); \
    static void name()

#define CHECK(...) ((__VA_ARGS__) ? void() : check::fail(__FILE__, __LINE__, #__VA_ARGS__))
