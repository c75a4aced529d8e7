#include "format/metadata_source.hpp"

#include "comm/messages.hpp"

namespace hyperslab {

Recording::Recording(BytesView finished) : records_(false) {
    for (Cursor message = open_message(finished); message.remaining() > 0;) {
        Bytes& answer = answers_[take_text(message)];
        answer = take_bytes(message);
    }
}

const Bytes* Recording::find(const std::string& request) const {
    const auto known = answers_.find(request);
    return known == answers_.end() ? nullptr : &known->second;
}

void Recording::add(const std::string& request, BytesView answer) {
    answers_[request].assign(answer.begin(), answer.end());
}

Bytes Recording::finish() {
    records_ = false;
    Bytes message;
    for (const auto& [request, answer] : std::exchange(answers_, {})) {
        put_text(message, request);
        put_bytes(message, answer);
    }
    return message;
}

MetadataSource::MetadataSource(std::shared_ptr<Storage> storage, const std::string& path,
                               std::uint64_t size_bytes, std::shared_ptr<Recording> recording)
    : storage_(std::move(storage)),
      file_(storage_->file(path)),
      recording_(std::move(recording)),
      size_bytes_(size_bytes) {}

template <class Ask>
Bytes MetadataSource::recorded(const std::string& request, const Ask& ask) const {
    if (const Bytes* known = recording_ ? recording_->find(request) : nullptr) return *known;
    Bytes answer = ask();
    if (recording_ && recording_->records()) recording_->add(request, answer);
    return answer;
}

void MetadataSource::read(std::uint64_t offset, MutableBytesView out) const {
    const auto read_into = [&](MutableBytesView room) {
        storage_->check_unchanged();
        storage_->read_metadata(file_, offset, room);
    };
    if (!recording_ || has_grown_) return read_into(out);
    const Bytes bytes = recorded(concat(offset, "+", out.size(), " of ", path()), [&] {
        Bytes fresh(out.size());
        read_into(fresh);
        return fresh;
    });
    std::ranges::copy(bytes, out.begin());
}

void MetadataSource::look_again() {
    has_grown_ = true;
    storage_->file_system().forget_stamps();
    storage_->forget_bytes_around();
    size_bytes_ = file_->size_bytes();
}

std::optional<FileStamp> MetadataSource::stamp_of(const std::string& other) const {
    const Bytes answer = recorded("stamp of " + other, [&] {
        Bytes bytes;
        if (const auto stamp = storage_->file_system_of_others()->stamp(other)) put(bytes, *stamp);
        return bytes;
    });
    return answer.empty() ? std::nullopt : std::optional(open_message(answer).read<FileStamp>());
}

std::string MetadataSource::real_path(const std::string& other) const {
    const Bytes answer = recorded("real path of " + other, [&] {
        Bytes bytes;
        put_text(bytes, storage_->file_system_of_others()->real_path(other));
        return bytes;
    });
    Cursor message = open_message(answer);
    return take_text(message);
}

}  // namespace hyperslab
