#include "format/bp/write/folder.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "format/bp/index_records.hpp"
#include "format/bp/metadata_file.hpp"
#include "format/bp/reader.hpp"
#include "format/bp/write/ffs_writer.hpp"
#include "io/local_file.hpp"
#include "io/output_file.hpp"
#include "system/calls.hpp"

namespace hyperslab::bp {
namespace {

namespace fs = std::filesystem;

/// The index comes first: without it, what is left cannot be mistaken for a dataset.
constexpr std::string_view metadata_names[] = {"md.idx", "md.0", "mmd.0", "profiling.json"};
/// Bounds the work for a damaged index.
constexpr std::uint64_t max_subfiles = 1 << 20;
constexpr std::size_t version_offset = 37;

/// Release 0.1 gave each rank such a folder, which a killed writer left behind.
bool is_rank_folder(const fs::path& path) {
    constexpr std::string_view prefix = ".writer-";
    const std::string name = path.filename();
    std::error_code ignored;
    return name.starts_with(prefix) && name.size() > prefix.size() &&
           name.find_first_not_of("0123456789", prefix.size()) == std::string::npos &&
           fs::is_directory(fs::symlink_status(path, ignored));
}

/// 0 without a whole header.
int version_in(BytesView index) {
    return index.size() < index_header_bytes ? 0 : std::to_integer<int>(index[version_offset]);
}

/// Calls `visit(map, step, end)` for each record up to the first damaged one.
template <class Visit>
void for_each_bp5_record(BytesView bytes, const Visit& visit) try {
    Cursor index(bytes, "md.idx", std::endian::native);
    index.seek(index_header_bytes);
    Bp5WriterMap map;
    for (std::optional<Bp5Step> step; read_bp5_record(index, map, step);) {
        visit(map, step, index.position());
    }
} catch (const CorruptFileError&) {  // NOLINT(bugprone-empty-catch): a reader reports it
}

/// Where the files end once only some steps are left.
struct Ends {
    std::uint64_t index = 0;
    std::uint64_t records = 0;
    /// By subfile. Empty if only the later steps have used it.
    std::map<std::uint64_t, std::optional<std::uint64_t>> subfiles;
};

Ends bp5_ends(BytesView index, std::uint64_t steps) {
    Ends ends;
    std::map<std::uint64_t, std::uint64_t> last_kept_starts;
    std::uint64_t seen = 0;
    for_each_bp5_record(index, [&](const Bp5WriterMap& map, const auto& step, std::size_t end) {
        if (!step) return;
        const bool kept = seen++ < steps;
        if (kept) {
            ends.index = end;
            ends.records = step->offset + step->size_bytes;
        }
        const std::size_t per_writer = step->segments.size() / map.subfiles.size();
        for (std::size_t i = 0; i < step->segments.size(); ++i) {
            if (i % per_writer % 2 != 0) continue;
            const std::uint64_t subfile = map.subfiles[i / per_writer];
            const std::uint64_t start = step->segments[i];
            if (kept) {
                last_kept_starts[subfile] = std::max(last_kept_starts[subfile], start);
            } else if (!last_kept_starts.contains(subfile)) {
                ends.subfiles[subfile];
            } else if (start > last_kept_starts[subfile]) {
                // The index has no length for a step's last segment, so the next one's start tells.
                auto& cut = ends.subfiles[subfile];
                cut = std::min(cut.value_or(start), start);
            }
        }
    });
    return ends;
}

Ends bp4_ends(BytesView bytes, std::uint64_t steps) {
    Ends ends;
    Cursor index(bytes, "md.idx", std::endian::native);
    index.seek(index_header_bytes);
    while (const auto record = read_bp4_record(index)) {
        if (record->step_number == 0 || record->step_number > steps) break;
        ends = {index.position(), record->offsets.end, {}};
    }
    return ends;
}

}  // namespace

std::string Folder::file(std::string_view part) const { return concat(path_, "/", part); }

std::string Folder::subfile(std::uint64_t number) const { return concat(path_, "/data.", number); }

Bytes Folder::read(std::string_view part, std::uint64_t most_bytes) const {
    const auto files = local_file_system();
    if (!files->stamp(file(part)).value_or(FileStamp{}).regular) return {};
    const MetadataSource source(*files, file(part));
    const Buffer bytes = source.read(0, std::min(most_bytes, source.stamp().size_bytes));
    return {bytes.view().begin(), bytes.view().end()};
}

std::vector<std::string> Folder::names() const {
    std::vector<std::string> found;
    std::error_code failure;
    for (fs::directory_iterator entry(path_, failure), end; !failure && entry != end;
         entry.increment(failure)) {
        found.push_back(entry->path().filename());
    }
    if (failure) fail_system(failure.value(), name_);
    std::ranges::sort(found);
    return found;
}

/// Those that the index knows of, and those that follow, as a killed writer leaves them.
std::uint64_t Folder::subfile_count() const {
    std::uint64_t count = 0;
    if (const Bytes index = read("md.idx"); version_in(index) == 5) {
        for_each_bp5_record(index, [&](const Bp5WriterMap& map, const auto&, std::size_t) {
            count = std::max(count, std::min(map.subfile_count, max_subfiles));
        });
    }
    const std::vector<std::string> present = names();
    while (std::ranges::binary_search(present, concat("data.", count))) ++count;
    return count;
}

std::vector<std::string> Folder::parts() const {
    const std::vector<std::string> present = names();
    std::vector<std::string> found;
    const auto add = [&](const std::string& part) {
        std::error_code ignored;
        if (std::ranges::binary_search(present, part) && !fs::is_directory(file(part), ignored)) {
            found.push_back(part);
        }
    };
    for (const std::string_view part : metadata_names) add(std::string(part));
    for (std::uint64_t number = 0, count = subfile_count(); number < count; ++number) {
        add(concat("data.", number));
    }
    for (const std::string& part : present) {
        if (is_rank_folder(file(part))) found.push_back(part);
    }
    return found;
}

std::vector<std::uint64_t> Folder::usable_subfiles(std::size_t count) const {
    const std::vector<std::string> present = names();
    const std::uint64_t own = subfile_count();
    std::vector<std::uint64_t> numbers;
    for (std::uint64_t number = 0; numbers.size() < count; ++number) {
        if (number < own || !std::ranges::binary_search(present, concat("data.", number))) {
            numbers.push_back(number);
        }
    }
    return numbers;
}

bool Folder::is_dataset() const {
    const std::vector<std::string> present = names();
    const auto has = [&](const char* part) { return std::ranges::binary_search(present, part); };
    if (!has("md.idx")) {
        return present.empty() ||
               (has("md.0") && has("data.0") && parts().size() == present.size());
    }
    const Bytes header = read("md.idx", index_header_bytes);
    if (header.size() == index_header_bytes) {
        return version_in(header) == 4 || version_in(header) == 5;
    }
    return has("md.0") || (header.empty() && present.size() == 1) ||
           Cursor(header, "md.idx").text(header.size()).starts_with("ADIOS-BP");
}

int Folder::stored_version() const {
    const Bytes bytes = read("md.idx", index_header_bytes);
    if (bytes.size() < index_header_bytes) {
        std::error_code ignored;
        if (!fs::exists(file("md.idx"), ignored) && fs::exists(file("md.0"), ignored)) {
            throw CorruptFileError(concat(name_, " cannot be appended to: md.idx is missing"));
        }
        return 0;
    }
    const Header header =
        with_context([&] { return name_; }, [&] { return parse_index_header(bytes); });
    if (header.order != std::endian::native) {
        throw UnsupportedError(concat(name_, " has another byte order, so it is only read"));
    }
    if (header.column_major || header.flattened) {
        throw UnsupportedError(
            concat(name_, " is column-major or has flattened steps, so it is only read"));
    }
    return header.version;
}

std::unique_ptr<Reader> Folder::reader() const {
    if (stored_version() == 0) return nullptr;
    auto reader = std::make_unique<Reader>(CatalogOptions{std::make_shared<Storage>(name_), path_});
    reader->refresh(reader->load(false));
    return reader;
}

void Folder::remove(const std::string& part) const {
    std::error_code failure;
    if (is_rank_folder(file(part))) {
        for (const std::string_view inner : metadata_names) remove(concat(part, "/", inner));
        remove(part + "/data.0");
        fs::remove(file(part), failure);  // It stays if the user has put something there.
    } else if (fs::remove(file(part), failure); failure) {
        fail_system(failure.value(), file(part));
    }
}

void Folder::clear() const {
    for (const std::string& part : parts()) remove(part);
}

void Folder::settle(std::optional<std::uint64_t> steps) const {
    for (const std::string& part : names()) {
        if (is_rank_folder(file(part))) remove(part);
    }
    const Bytes index = read("md.idx");
    const int version = version_in(index);
    const Ends ends = version == 0   ? Ends{}
                      : version == 5 ? bp5_ends(index, steps.value_or(UINT64_MAX))
                                     : bp4_ends(index, steps.value_or(UINT64_MAX));
    const OutputFile index_file(file("md.idx"));
    if (ends.index < index.size()) {
        // A closed dataset whose files disagree counts as damaged.
        if (steps) set_active(true);
        index_file.cut_to(ends.index);
        index_file.sync();  // No index on the disk may name what is about to go.
    }
    OutputFile(file("md.0")).cut_to(ends.records);
    if (const Bytes descriptors = read("mmd.0"); !descriptors.empty()) {
        OutputFile(file("mmd.0")).cut_to(ends.index > 0 ? ffs::list_entries(descriptors).end : 0);
    }
    for (const auto& [number, end] : ends.subfiles) {
        if (end) {
            OutputFile(subfile(number)).cut_to(*end);
        } else {
            remove(concat("data.", number));
        }
    }
}

bool Folder::resume(std::uint64_t steps, const std::string& damage,
                    std::optional<std::uint64_t> kept) const {
    if (!damage.empty() && kept.value_or(UINT64_MAX) > steps) {
        throw CorruptFileError(concat(
            name_, " cannot be appended to, unless keep_steps is at most ", steps, ": ", damage));
    }
    if (kept.value_or(0) > steps) {
        throw std::invalid_argument(concat(name_, " has ", steps, " finished steps, so ",
                                           kept.value_or(0), " cannot be kept"));
    }
    const bool cuts = kept.value_or(steps) < steps || !damage.empty();
    settle(cuts ? kept : std::nullopt);
    return cuts;
}

void Folder::set_active(bool active) const {
    if (const int version = version_in(read("md.idx", index_header_bytes))) {
        const std::byte flag{active};
        OutputFile(file("md.idx")).write(active_flag_offset(version), {&flag, 1});
    }
}

void Folder::sync() const {
    const std::vector<std::string> all = parts();
    for (auto part = all.rbegin(); part != all.rend(); ++part) sync_path(file(*part));
    sync_path(path_);
    sync_path(file(".."));
}

}  // namespace hyperslab::bp
