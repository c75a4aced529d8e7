#include "check.hpp"

#include <cstdio>
#include <cstdlib>
#include <utility>
#include <vector>

namespace {

std::vector<std::pair<const char*, void (*)()>>& tests() {
    static std::vector<std::pair<const char*, void (*)()>> all;
    return all;
}

}  // namespace

bool check::add_test(const char* name, void (*body)()) {
    tests().emplace_back(name, body);
    return true;
}

void check::fail(const char* file, int line, const char* what) {
    std::fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
    std::abort();
}

int main() {
    for (const auto& [name, body] : tests()) {
        std::fprintf(stderr, "%s\n", name);
        body();
    }
    return tests().empty() ? EXIT_FAILURE : EXIT_SUCCESS;
}
