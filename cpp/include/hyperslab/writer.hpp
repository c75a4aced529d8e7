// Writing BP5 from C++ programs.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "hyperslab/box.hpp"
#include "hyperslab/communicator.hpp"
#include "hyperslab/coverage.hpp"
#include "hyperslab/data_type.hpp"
#include "hyperslab/options.hpp"

namespace hyperslab {

struct WriterOptions {
    /// Adds steps to a dataset that exists, instead of replacing it.
    bool append = false;
    /// For a restart: cuts off all but so many steps first. It implies `append`.
    std::optional<std::size_t> keep_steps{};
    /// The most data files that the ranks use. 0 gives each its own.
    int subfiles = 0;
    /// A step is on the disk when `end_step` returns.
    bool sync = false;
    /// What `end_step` does about cells that nobody wrote, once it has stored the others.
    OnGap on_gap = OnGap::warn;
    /// As in `ReadOptions`.
    int threads = 0;
    /// As in `FileOptions`.
    std::function<void(const std::string&)> on_warning{};
};

/// An operator of ADIOS2: "blosc", "bzip2" or "zfp", with its parameters. No name is none.
struct Compression {
    std::string name{};
    std::map<std::string, std::string> parameters{};

    bool operator==(const Compression&) const = default;
};

/// An integer, a floating-point number, or a complex one of single or double precision.
template <class Value>
concept BpNumber =
    std::is_trivially_copyable_v<Value> && data_type_of<Value>().kind != DataType::Kind::opaque;

/// A vector, an array or a span of them.
template <class Cells>
concept BpNumbers =
    std::ranges::contiguous_range<Cells> && BpNumber<std::ranges::range_value_t<Cells>>;

/// Writes a BP5 dataset, step by step. It is for one thread at a time.
///
/// Only the constructor, `end_step` and `close` are collective. Any ranks may make the other calls,
/// which copy what they are given. A name keeps its kind, type and number of axes in all steps. It
/// is stored as it is first spelled, with or without a leading slash.
class Writer {
   public:
    /// Throws SystemError if another writer has the path, or if it is neither missing nor a
    /// dataset.
    explicit Writer(const std::string& path,
                    std::shared_ptr<const Communicator> comm = serial_communicator(),
                    WriterOptions options = {});
    Writer(Writer&&) noexcept;
    Writer& operator=(Writer&&) noexcept;
    /// Closes, unless there are several ranks or an exception is on its way. Then the finished
    /// steps stay, and the dataset is marked as unfinished.
    ~Writer();

    /// The cells of `box`, in C order, in an array that has `shape` in this step. An array that is
    /// ever to be compressed must be so in its first step.
    template <BpNumbers Cells>
    void write(const std::string& name, const Extents& shape, const Box& box, const Cells& cells,
               const Compression& compression = {}) {
        add_block(name, &shape, box, numbers_of(cells), compression);
    }
    /// A block of a local array, which has no place in a larger shape.
    template <BpNumbers Cells>
    void append_block(const std::string& name, const Extents& count, const Cells& cells,
                      const Compression& compression = {}) {
        add_block(name, nullptr, {Extents(count.size()), count}, numbers_of(cells), compression);
    }

    /// A variable that is one number or one string in this step.
    template <BpNumber Value>
    void write_value(const std::string& name, Value value) {
        add_value(name, numbers_of(std::span(&value, 1)));
    }
    void write_value(const std::string& name, std::string_view text);

    /// `owner` is the path of a group or variable. The value holds until it is set again. BP has no
    /// empty lists.
    template <BpNumber Value>
    void set_attribute(const std::string& owner, const std::string& name, Value value) {
        add_attribute(owner, name, numbers_of(std::span(&value, 1)), false);
    }
    template <BpNumbers Cells>
        requires(!std::is_convertible_v<const Cells&, std::string_view>)
    void set_attribute(const std::string& owner, const std::string& name, const Cells& values) {
        add_attribute(owner, name, numbers_of(values), true);
    }
    void set_attribute(const std::string& owner, const std::string& name, std::string_view text);
    void set_attribute(const std::string& owner, const std::string& name,
                       const std::vector<std::string>& texts);

    /// Finished steps, those from before included.
    [[nodiscard]] std::size_t step_count() const;
    /// Stores the step. After a SystemError, such as a full disk, it can be called again. If ranks
    /// disagree on a name, it stores all else and then throws std::invalid_argument.
    void end_step();
    /// Ends the step if any rank has put something in it, and marks the dataset as finished.
    void close();

   private:
    struct State;
    struct TypedBytes {
        DataType type;
        BytesView bytes;
    };
    template <class Cells>
    static TypedBytes numbers_of(const Cells& cells) {
        return {data_type_of<std::ranges::range_value_t<Cells>>(), std::as_bytes(std::span(cells))};
    }

    [[nodiscard]] State& open_state() const;
    void add_block(const std::string& name, const Extents* shape, const Box& box, TypedBytes cells,
                   const Compression& compression);
    void add_value(const std::string& name, TypedBytes number);
    void add_attribute(const std::string& owner, const std::string& name, TypedBytes numbers,
                       bool is_array);

    std::unique_ptr<State> state_;
};

}  // namespace hyperslab
