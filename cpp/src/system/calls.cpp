#include "system/calls.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "hyperslab/error.hpp"

namespace hyperslab {

void fail_system(int code, const std::string& path) {
    throw SystemError(code, path, concat(path, ": ", std::generic_category().message(code)));
}

bool read_fully(int descriptor, std::uint64_t offset, MutableBytesView out,
                const std::string& path) {
    for (std::size_t done = 0; done < out.size();) {
        const ssize_t got = pread(descriptor, out.data() + done, out.size() - done,
                                  static_cast<off_t>(offset + done));
        if (got == 0) return false;
        if (got < 0 && errno != EINTR) fail_system(errno, path);
        done += static_cast<std::size_t>(std::max<ssize_t>(got, 0));
    }
    return true;
}

}  // namespace hyperslab
