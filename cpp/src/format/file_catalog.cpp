#include "format/file_catalog.hpp"

namespace hyperslab {

void FileCatalog::open_and_watch(std::shared_ptr<Recording> recording) {
    const std::string& path = options_.path;
    const FileStamp stamp = storage()->file_system().require(path, storage()->name());
    metadata_ =
        std::make_shared<MetadataSource>(storage(), path, stamp.size_bytes, std::move(recording));
    open();
    // Any other writer may move blocks and reuse their space.
    const bool only_grows = status().live;
    storage()->watch(path, stamp, [only_grows](const FileStamp& before, const FileStamp& now) {
        return only_grows && before.same_file(now);
    });
    is_open_ = true;
}

Bytes FileCatalog::load(bool for_others) {
    if (is_open_) return {};
    const auto recording = for_others ? std::make_shared<Recording>() : nullptr;
    open_and_watch(recording);
    if (!recording) return {};
    read_ahead();
    return recording->finish();
}

void FileCatalog::refresh(BytesView loaded) {
    if (!is_open_) open_and_watch(std::make_shared<Recording>(loaded));
}

}  // namespace hyperslab
