#include "api/run.hpp"

#include <cerrno>
#include <filesystem>

#include "api/together.hpp"
#include "comm/messages.hpp"
#include "format/registry.hpp"

namespace hyperslab {
namespace {

namespace fs = std::filesystem;

/// A .pmd file has the name of a series in its first line.
std::string pointed_to(Storage& storage, const std::string& path) {
    constexpr std::uint64_t max_pointer_bytes = 1 << 16;
    const FileStamp stamp = storage.file_system().require(path, storage.name());
    std::string text(std::min(stamp.size_bytes, max_pointer_bytes), '\0');
    storage.file(path)->read(0, std::as_writable_bytes(std::span(text)));
    text.erase(0, text.find_first_not_of(" \t\r\n", text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
    text.erase(std::min(text.find_first_of("\r\n"), text.size()));
    text.erase(text.find_last_not_of(" \t") + 1);
    if (text.empty()) {
        throw CorruptFileError(storage.name() + " has no name of a series in its first line");
    }
    return fs::path(storage.name()).parent_path() / text;
}

}  // namespace

Run::Run(std::shared_ptr<const Session> session, const std::string& name)
    : session_(std::move(session)),
      storage_(std::make_shared<Storage>(name)),
      folder_(fs::current_path()),
      is_series_(session_->options.series || name.ends_with(".pmd")) {
    const Communicator& comm = *session_->comm;
    const Bytes resolved = from_root(comm, [&](Bytes& message) {
        const std::string own =
            name.ends_with(".pmd") ? pointed_to(*storage_, fs::path(folder_) / name) : name;
        put_text(message, own);
        put(message,
            is_name_pattern(own) && !storage_->file_system().stamp(fs::path(folder_) / own));
    });
    Cursor message = open_message(resolved);
    const std::string own = take_text(message);
    if (message.u8() == 0) {
        open_file(own);
        take_up_file();
        return;
    }
    is_series_ = true;
    pattern_ = own;
    take_up_files();
    if (files_.empty() && !has_unfinished_files_) {
        throw SystemError(ENOENT, name, concat("no file matches the pattern ", own));
    }
}

void Run::open_file(const std::string& name) {
    const auto store = std::make_shared<const Store>(std::make_shared<Storage>(name),
                                                     fs::path(folder_) / name, *session_->comm);
    together(*session_->comm, nullptr, [&] {
        if (store->find("", {}).value_or(Entry{}).kind == Entry::Kind::group) return;
        throw UnsupportedError(name + " is stored in a way that is read only from Python");
    });
    const std::scoped_lock lock(mutex_);
    store_ = store;
}

StorePtr Run::open_member(const std::string& name, const Communicator& comm) const {
    return std::make_shared<const Store>(Storage::within(storage_, name), fs::path(folder_) / name,
                                         comm);
}

void Run::take_up_file() {
    const StorePtr store = only_store();
    const Status status = store->status();
    std::vector<Place> places;
    together(*session_->comm, nullptr, [&] {
        if (is_series_) places = iterations_.find_new(*store);
    });
    for (auto step = static_cast<Step>(step_count()); !is_series_ && step < status.step_count;
         ++step) {
        places.push_back({step, {step}});
    }
    add(std::move(places));
    if (!status.damage.empty()) {
        session_->warn_once({concat(name(), ": only the first ", status.step_count,
                                    " steps can be read: ", status.damage)});
    }
}

Bytes Run::look_for_files() {
    std::map<std::uint64_t, std::string> found = files_matching(*pattern_, folder_);
    std::erase_if(found, [&](const auto& file) { return files_.contains(file.first); });
    // Writers finish their files in order, so only the last are opened to ask.
    const auto is_unfinished = [&](const std::string& file) {
        try {
            return open_member(file, *serial_communicator())->status().writer_active;
        } catch (const UnfinishedError&) {
            return true;
        } catch (const FolderError&) {
            return true;
        } catch (const SystemError& error) {
            return error.code() == ENOENT;
        } catch (const CorruptFileError&) {
            return false;  // It is a step, and using it says what is wrong.
        }
    };
    const std::size_t listed = found.size();
    while (!found.empty() && is_unfinished(found.rbegin()->second)) found.erase(--found.end());
    Bytes message;
    put(message, found.size() < listed);
    for (const auto& [number, file] : found) {
        put(message, number);
        put_text(message, file);
    }
    return message;
}

void Run::take_up_files() {
    const Bytes found =
        from_root(*session_->comm, [&](Bytes& message) { message = look_for_files(); });
    Cursor message = open_message(found);
    std::vector<Place> places;
    {
        const std::scoped_lock lock(mutex_);
        store_.reset();  // A restart may have written it again.
        has_unfinished_files_ = message.u8() != 0;
        while (message.remaining() > 0) {
            places.push_back({message.u64()});
            files_[places.back().number] = take_text(message);
        }
    }
    add(std::move(places));
}

void Run::add(std::vector<Place> places) {
    Warnings warnings;
    std::unique_lock lock(mutex_);
    for (Place& place : places) {
        arrivals_.push_back(place.number);
        const auto at = std::ranges::lower_bound(places_, place.number, {}, &Place::number);
        if (at == places_.end() || at->number != place.number) {
            places_.insert(at, std::move(place));
            continue;
        }
        warnings.push_back(concat(name(), ": iteration ", place.number,
                                  " was written again, as by a restart; the later data is read"));
        *at = std::move(place);
    }
    lock.unlock();
    session_->warn_once(warnings);
}

void Run::refresh() {
    if (pattern_) return take_up_files();
    const StorePtr store = only_store();
    if (store->has_steps()) {
        store->refresh(*session_->comm);
    } else {
        open_file(store->name());
    }
    take_up_file();
}

StorePtr Run::only_store() const {
    const std::scoped_lock lock(mutex_);
    return pattern_ ? nullptr : store_;
}

std::vector<std::uint64_t> Run::iterations() const {
    const std::scoped_lock lock(mutex_);
    std::vector<std::uint64_t> numbers(places_.size());
    std::ranges::transform(places_, numbers.begin(), &Place::number);
    return numbers;
}

std::size_t Run::step_count() const {
    const std::scoped_lock lock(mutex_);
    return places_.size();
}

std::vector<std::uint64_t> Run::arrivals(std::size_t first) const {
    const std::scoped_lock lock(mutex_);
    return {arrivals_.begin() + static_cast<std::ptrdiff_t>(first), arrivals_.end()};
}

std::size_t Run::step_of(std::uint64_t iteration) const {
    const std::scoped_lock lock(mutex_);
    return std::ranges::lower_bound(places_, iteration, {}, &Place::number) - places_.begin();
}

bool Run::writer_active() const {
    if (const StorePtr store = only_store()) return store->status().writer_active;
    const std::scoped_lock lock(mutex_);
    return has_unfinished_files_;
}

Node Run::root(std::optional<std::size_t> step, const Communicator& comm) {
    std::unique_lock lock(mutex_);
    if (step >= places_.size()) {
        throw std::out_of_range(concat(name(), " has no step ", step.value_or(0), ": it has ",
                                       places_.size(), " finished steps"));
    }
    Node root{session_, store_, step ? places_[*step] : Place(), step};
    if (pattern_) {
        const std::string file = files_.at(root.place.number);
        if (comm.size() > 1 || !root.store || root.store->name() != file) {
            lock.unlock();
            root.store = open_member(file, comm);
            lock.lock();
            store_ = root.store;
        }
        lock.unlock();
        together(comm, nullptr,
                 [&] { root.place = place_in_own_file(*root.store, root.place.number); });
    }
    root.view = root.place.views.front();
    return root;
}

}  // namespace hyperslab
