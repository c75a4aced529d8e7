#include "pipeline/readers/dataset_reader.hpp"

#include <algorithm>

#include "pipeline/numbers.hpp"
#include "read/read.hpp"

namespace hyperslab::pipeline {
namespace {

/// One dataset's share of one sample.
class SampleOfDataset {
   public:
    SampleOfDataset(const Sampling& sampling, const Sampling::Place& place, std::size_t dataset)
        : sampling_(sampling), place_(place), dataset_(dataset) {
        std::optional<Box> patch = sampling.patch(place, dataset);
        is_cut_ = patch.has_value();
        const BlockTable& table = *part(0).table;
        if (patch) {
            patch_ = std::move(*patch);
        } else {
            patch_.count = sampling.frame_of(table.shape, table, dataset);
            patch_.start.resize(patch_.count.size());
        }
        hidden_ = is_cut_ && sampling.division().rows ? 1 : 0;
        window_ = sampling.division().constant[dataset] ? 0 : sampling.division().window;
        time_axis_ = sampling.time_axis(table, dataset);
    }

    /// Of one time.
    [[nodiscard]] ExtentsView shape() const { return ExtentsView(patch_.count).subspan(hidden_); }

    /// Side data with other extents than the lead's is left whole.
    [[nodiscard]] Box resolve(const Region& region, Inputs inputs) const {
        bool applies = inputs[1] != nullptr || inputs[2] != nullptr;
        if (applies && sampling_.is_side_data(place_, dataset_)) {
            const SampleOfDataset lead(sampling_, place_, sampling_.lead());
            applies = is_cut_ && axes_alike(region.axes, shape(), lead.shape());
        }
        return region.resolve(shape(), "", applies ? inputs[1] : nullptr,
                              applies ? inputs[2] : nullptr);
    }

    /// A box of `shape()`, in the frame.
    [[nodiscard]] Box in_frame(ExtentsView start, ExtentsView count) const {
        Box box = patch_;
        for (std::size_t axis = 0; axis < start.size(); ++axis) {
            box.start[hidden_ + axis] += start[axis];
            box.count[hidden_ + axis] = count[axis];
        }
        return box;
    }

    [[nodiscard]] std::string source() const {
        std::string text = part(0).table->label();
        const Index first = sampling_.time_of(place_, 0);
        if (time_axis_) text += concat(" at time ", first);
        if (window_ > 1) text += concat(" and ", window_ - 1, " later");
        if (hidden_ > 0) return concat(text, " [", patch_.start[0], "]");
        return is_cut_ && !place_.start.empty() ? concat(text, " ", to_string(patch_)) : text;
    }

    void read(const Region& region, Inputs inputs, Task& task) const {
        Box box = resolve(region, inputs);
        Extents whole;
        if (window_ > 0) {
            box.start.insert(box.start.begin(), 0);
            box.count.insert(box.count.begin(), window_);
            whole.push_back(window_);
            whole.insert(whole.end(), shape().begin(), shape().end());
        }
        cut(box, window_ > 0 ? ExtentsView(whole) : shape(), part(0).type, inputs[3], task,
            [&](const Box& inside, const ArrayView& out) { read_times(inside, out, task); });
    }

   private:
    [[nodiscard]] const DatasetPart& part(Index time) const {
        return sampling_.part(place_, dataset_, time);
    }

    void read_times(const Box& inside, ArrayView out, Task& task) const {
        const std::size_t leading = window_ > 0 ? 1 : 0;
        Box box = in_frame(ExtentsView(inside.start).subspan(leading),
                           ExtentsView(inside.count).subspan(leading));
        // From the result's axes to the table's. Those that the result lacks have one cell.
        const auto unused = static_cast<Index>(task.result.size_bytes());
        const Index time_stride = window_ > 0 ? out.strides[0] : unused;
        if (window_ > 0) out.strides.erase(out.strides.begin());
        if (hidden_ > 0) out.strides.insert(out.strides.begin(), unused);
        const auto axis = static_cast<Index>(time_axis_.value_or(0));
        if (time_axis_) {
            out.strides.insert(out.strides.begin() + axis, time_stride);
            box.start.insert(box.start.begin() + axis, 0);
            box.count.insert(box.count.begin() + axis, 1);
        }

        const Index times = std::max<Index>(window_, 1);
        if (time_axis_ && !part(0).fallback) {
            Extents picks(times);
            for (Index i = 0; i < times; ++i) picks[i] = sampling_.time_of(place_, i);
            Selection selection = Selection::of(box);
            selection.axes[axis] = AxisSelection::list(picks);
            return read_part(part(0), std::move(selection), out, task);
        }
        std::byte* const first = out.data;
        for (Index time = 0; time < times; ++time) {
            out.data = first + time * time_stride;
            if (time_axis_) box.start[axis] = sampling_.time_of(place_, time);
            if (part(time).fallback) {
                part(time).fallback(box, out);
            } else {
                read_part(part(time), Selection::of(box), out, task);
            }
        }
    }

    void read_part(const DatasetPart& part, Selection selection, const ArrayView& out,
                   Task& task) const {
        ReadOptions options = part.options;
        options.threads = task.threads;
        Warnings warnings =
            Read(part.table, std::move(selection), std::move(options), sampling_.rereads())
                .into(out);
        std::ranges::move(warnings, std::back_inserter(task.warnings));
    }

    const Sampling& sampling_;
    const Sampling::Place& place_;
    std::size_t dataset_;
    bool is_cut_;
    Box patch_;
    /// The patch's leading axes that the result lacks.
    std::size_t hidden_;
    Index window_;
    std::optional<std::size_t> time_axis_;
};

}  // namespace

Operator dataset_reader(std::shared_ptr<const Sampling> sampling, std::size_t dataset,
                        Region region) {
    return {[sampling = std::move(sampling), dataset, region = std::move(region)](Inputs inputs,
                                                                                  Task& task) {
        const Sampling::Place place = sampling->at(Draw::of(*inputs[0]));
        const SampleOfDataset sample(*sampling, place, dataset);
        task.result.source = sample.source();
        sample.read(region, inputs, task);
    }};
}

Operator dataset_locator(std::shared_ptr<const Sampling> sampling, Location what, Region region) {
    return {[sampling = std::move(sampling), what, region = std::move(region)](Inputs inputs,
                                                                               Task& task) {
        const Sampling::Place place = sampling->at(Draw::of(*inputs[0]));
        const SampleOfDataset sample(*sampling, place, sampling->lead());
        task.result.source = sample.source();
        Extents values{what == Location::run ? place.stretch->run : sampling->time_of(place, 0)};
        Extents shape;
        if (what == Location::origin) {
            const Box box = sample.resolve(region, inputs);
            values = sample.in_frame(box.start, box.count).start;
            shape = {std::ssize(values)};
        }
        std::ranges::copy(std::as_bytes(std::span(values)),
                          task.allocate(cell_type(Number::int64), shape).data);
    }};
}

}  // namespace hyperslab::pipeline
