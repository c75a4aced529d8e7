#include "hyperslab/writer.hpp"

#include <cerrno>
#include <exception>
#include <filesystem>
#include <limits>

#include "api/calls.hpp"
#include "api/draft.hpp"
#include "api/store.hpp"
#include "api/together.hpp"
#include "comm/messages.hpp"
#include "format/bp/reader.hpp"
#include "io/output_file.hpp"

namespace hyperslab {
namespace {

AttributeValue number_value(const DataType& type, BytesView bytes, bool is_array) {
    Bytes numbers(bytes.begin(), bytes.end());
    // The padding of x86's long doubles holds anything, and would make equal values differ.
    if (std::numeric_limits<long double>::digits == 64 && type == data_type_of<long double>()) {
        for (std::size_t i = 0; i < numbers.size(); ++i) {
            if (i % type.size_bytes >= 10) numbers[i] = {};
        }
    }
    return {type, is_array, std::move(numbers)};
}

AttributeValue text_value(std::vector<std::string> texts, bool is_array) {
    return {{DataType::Kind::text, 1}, is_array, {}, std::move(texts)};
}

std::string attribute_path(const std::string& owner, const std::string& name) {
    if (name.empty() || name == "." || name.find('/') != std::string::npos) {
        throw std::invalid_argument(concat('"' + name, "\" cannot be the name of an attribute"));
    }
    return owner.empty() ? name : concat(owner, "/", name);
}

/// Leaves the folder ready for the next step. The message gets the number of steps, and the name
/// and type of each attribute. Returns whether anything was cut off.
bool prepare(const bp::Folder& folder, const WriterOptions& options, Bytes& message) {
    if (!folder.is_dataset()) {
        throw SystemError(EEXIST, folder.path(),
                          folder.name() + ": a folder that is not a BP dataset is never replaced");
    }
    if (!options.append && !options.keep_steps) folder.clear();
    if (folder.stored_version() == 4) {
        throw UnsupportedError(folder.name() + " is BP4, which only Python appends to");
    }
    const auto before = folder.reader();
    const Status status = before ? before->status() : Status{.format = {}, .step_count = 0};
    const bool is_cut = folder.resume(status.step_count, status.damage, options.keep_steps);
    const std::size_t steps = options.keep_steps.value_or(status.step_count);
    put(message, std::uint64_t{steps});
    if (steps == 0) return is_cut;
    for (const bp::Attribute& attribute : before->contents().attributes()) {
        if (const AttributeValue* value = attribute.value_in(static_cast<Step>(steps - 1))) {
            put_text(message, attribute.name);
            put(message, value->type);
        }
    }
    return is_cut;
}

}  // namespace

struct Writer::State {
    State(const std::string& path, std::shared_ptr<const Communicator> ranks, WriterOptions chosen);
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State();

    /// Returns what is to be reported.
    Draft::Agreement store_step();
    void report(const Draft::Agreement& stored) const;
    void close();

    WriterOptions options;
    Session session;
    bp::Folder folder;
    /// On rank 0.
    std::optional<FolderLock> lock;
    std::unique_ptr<bp::StepWriter> steps;
    std::unique_ptr<Draft> draft;
    std::size_t step_count = 0;
    bool has_changed = false;
    int exceptions_at_start = std::uncaught_exceptions();
};

Writer::State::State(const std::string& path, std::shared_ptr<const Communicator> ranks,
                     WriterOptions chosen)
    : options(std::move(chosen)),
      session{std::move(ranks), {options.on_warning}},
      folder(path, std::filesystem::current_path() / path) {
    const Communicator& comm = *session.comm;
    require_same(comm, concat("Writer(", path, ", append ", options.append, ", keep_steps ",
                              options.keep_steps ? concat(*options.keep_steps) : "none",
                              ", subfiles ", options.subfiles, ", sync ", options.sync, ", on_gap ",
                              static_cast<int>(options.on_gap), ")"));
    const Bytes prepared = from_root(comm, [&](Bytes& message) {
        if (options.keep_steps.value_or(0) == 0) make_folder(folder.path());
        lock.emplace(folder.path());
        has_changed = prepare(folder, options, message);
    });
    together(comm, nullptr, [&] {
        const int threads = with_threads({.threads = options.threads}, comm).threads;
        steps = std::make_unique<bp::StepWriter>(
            comm, folder, bp::StepWriterOptions{options.subfiles, options.sync, threads});
    });

    Draft::Forms stored;
    for (const auto& [name, form] : steps->stored_forms()) {
        stored[{false, normal_path(name)}] = {name, form};
    }
    Cursor message = open_message(prepared);
    step_count = message.u64();
    while (message.remaining() > 0) {
        const std::string name = take_text(message);
        stored[{true, normal_path(name)}] = {name,
                                             {bp::Kind::global_value, message.read<DataType>()}};
    }
    draft = std::make_unique<Draft>(path, std::move(stored));
}

Writer::State::~State() {
    if (!steps) return;
    try {
        if (session.comm->size() == 1 && std::uncaught_exceptions() == exceptions_at_start) {
            close();
            return;
        }
        session.warn_once({concat(folder.name(), " was not closed, so it ends with its ",
                                  step_count, " finished steps")});
        if (lock) folder.set_active(true);
    } catch (const std::exception& error) {
        session.warn({error.what()});
    }
}

Draft::Agreement Writer::State::store_step() {
    const Communicator& comm = *session.comm;
    Draft::Agreement agreed = draft->agree(comm, step_count);
    has_changed = true;
    together(comm, nullptr, [&] { steps->write(comm, agreed.step); });
    agreed.step = {};
    draft->settle(std::move(agreed.forms));
    ++step_count;
    return agreed;
}

void Writer::State::report(const Draft::Agreement& stored) const {
    const std::string gaps = stored.gap_report + "What was written is stored";
    if (stored.coverage && options.on_gap == OnGap::warn) session.warn_once({gaps});
    if (!stored.disputes.empty()) throw std::invalid_argument(stored.disputes);
    if (stored.coverage && options.on_gap == OnGap::raise) {
        throw CoverageError(gaps, *stored.coverage);
    }
}

void Writer::State::close() {
    const Communicator& comm = *session.comm;
    require_same(comm, "close()");
    std::int64_t all_empty = draft->empty() ? 1 : 0;
    comm.all_reduce({&all_empty, 1}, Communicator::Reduction::minimum);
    // Without a step, it would be a dataset that has only been begun.
    const Draft::Agreement last =
        all_empty == 0 || step_count == 0 ? store_step() : Draft::Agreement{};
    together(comm, nullptr, [&] { std::exchange(steps, nullptr)->close(); });
    together(comm, nullptr, [&] {
        if (lock && has_changed) {
            folder.set_active(false);
            if (options.sync) folder.sync();
        }
        lock.reset();
    });
    report(last);
}

Writer::Writer(const std::string& path, std::shared_ptr<const Communicator> comm,
               WriterOptions options) {
    if (!comm) throw std::invalid_argument("the communicator is null");
    if (path.empty()) throw std::invalid_argument("the path is empty");
    state_ = std::make_unique<State>(path, std::move(comm), std::move(options));
}

Writer::Writer(Writer&&) noexcept = default;
Writer& Writer::operator=(Writer&&) noexcept = default;
Writer::~Writer() = default;

Writer::State& Writer::open_state() const {
    if (!state_ || !state_->steps) throw std::invalid_argument("the writer is closed");
    return *state_;
}

void Writer::add_block(const std::string& name, const Extents* shape, const Box& box,
                       TypedBytes cells, const Compression& compression) {
    open_state().draft->add_block(name, shape, box, cells.type, cells.bytes, compression);
}

void Writer::add_value(const std::string& name, TypedBytes number) {
    open_state().draft->set_value(name, number_value(number.type, number.bytes, false), false);
}

void Writer::write_value(const std::string& name, std::string_view text) {
    open_state().draft->set_value(name, text_value({std::string(text)}, false), false);
}

void Writer::add_attribute(const std::string& owner, const std::string& name, TypedBytes numbers,
                           bool is_array) {
    open_state().draft->set_value(attribute_path(owner, name),
                                  number_value(numbers.type, numbers.bytes, is_array), true);
}

void Writer::set_attribute(const std::string& owner, const std::string& name,
                           std::string_view text) {
    open_state().draft->set_value(attribute_path(owner, name),
                                  text_value({std::string(text)}, false), true);
}

void Writer::set_attribute(const std::string& owner, const std::string& name,
                           const std::vector<std::string>& texts) {
    open_state().draft->set_value(attribute_path(owner, name), text_value(texts, true), true);
}

std::size_t Writer::step_count() const { return state_ ? state_->step_count : 0; }

void Writer::end_step() {
    State& state = open_state();
    require_same(*state.session.comm, "end_step()");
    state.report(state.store_step());
}

void Writer::close() {
    if (state_ && state_->steps) state_->close();
}

}  // namespace hyperslab
