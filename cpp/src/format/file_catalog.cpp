#include "format/file_catalog.hpp"

#include <algorithm>

#include "comm/messages.hpp"

namespace hyperslab {

FileCatalog::FileCatalog(const CatalogOptions& options)
    : storage_(options.storage), file_(storage_->file(options.path)) {}

void FileCatalog::MetadataSource::read(std::uint64_t offset, MutableBytesView out) const {
    const std::pair<std::uint64_t, std::uint64_t> request(offset, out.size());
    if (const auto known = catalog_.answers_.find(request); known != catalog_.answers_.end()) {
        std::ranges::copy(known->second, out.begin());
        return;
    }
    catalog_.storage_->check_unchanged();
    catalog_.storage_->read_metadata(catalog_.file_, offset, out);
    if (catalog_.records_) catalog_.answers_[request].assign(out.begin(), out.end());
}

void FileCatalog::open_and_watch() {
    const FileStamp stamp = storage_->file_system().require(file_->path(), storage_->name());
    size_bytes_ = stamp.size_bytes;
    open();
    // Any other writer may move blocks and reuse their space.
    const bool only_grows = status().live;
    storage_->watch(file_->path(), stamp,
                    [only_grows](const FileStamp& before, const FileStamp& now) {
                        return only_grows && before.same_file(now);
                    });
    is_open_ = true;
}

Bytes FileCatalog::load(bool for_others) {
    Bytes loaded;
    if (is_open_) return loaded;
    records_ = for_others;
    open_and_watch();
    if (for_others) read_ahead();
    records_ = false;
    for (const auto& [request, answer] : std::exchange(answers_, {})) {
        put(loaded, request.first);
        put(loaded, request.second);
        loaded.insert(loaded.end(), answer.begin(), answer.end());
    }
    return loaded;
}

void FileCatalog::refresh(BytesView loaded) {
    if (is_open_) return;
    for (Cursor message = open_message(loaded); message.remaining() > 0;) {
        const std::uint64_t offset = message.u64();
        const BytesView answer = message.take(message.u64());
        answers_[{offset, answer.size()}].assign(answer.begin(), answer.end());
    }
    open_and_watch();
}

}  // namespace hyperslab
