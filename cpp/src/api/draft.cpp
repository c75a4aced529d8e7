#include "api/draft.hpp"

#include "api/calls.hpp"
#include "api/delivery.hpp"
#include "api/together.hpp"
#include "codec/adios_encoders.hpp"
#include "comm/agreement.hpp"
#include "comm/messages.hpp"
#include "index/coverage.hpp"

namespace hyperslab {
namespace {

constexpr std::size_t reported_arrays = 6;

bool has_blocks(const bp::VariableForm& form) { return form.ndim > 0; }

/// Equal for forms that ADIOS2 takes under one name.
std::string form_name(const bp::VariableForm& form) {
    const std::string type = form.type.kind == DataType::Kind::text ? "text" : type_name(form.type);
    if (!has_blocks(form)) return concat(form.kind == bp::Kind::local_value ? "local " : "", type);
    const char* kind = form.kind == bp::Kind::global_array  ? "an"
                       : form.kind == bp::Kind::local_array ? "a local"
                                                            : "a joined";
    return concat(kind, " array of ", type, " with ", form.ndim, " axes");
}

void check_block(const std::string& label, const Extents& shape, const Box& box,
                 std::size_t cells) {
    const auto is_extent = [](Index n) { return n >= 0 && n <= max_extent; };
    if (shape.empty() || shape.size() > max_ndim || !std::ranges::all_of(shape, is_extent)) {
        throw std::invalid_argument(concat(label, ": ", to_string(shape), " is no array's shape"));
    }
    bool fits = box.start.size() == shape.size() && box.count.size() == shape.size();
    for (std::size_t axis = 0; fits && axis < shape.size(); ++axis) {
        fits = is_extent(box.start[axis]) && is_extent(box.count[axis]) &&
               box.start[axis] + box.count[axis] <= shape[axis];
    }
    if (!fits) {
        throw std::out_of_range(
            concat(label, ": ", describe(box), " is not inside the shape ", to_string(shape)));
    }
    try {
        cell_count(shape);
    } catch (const std::overflow_error& error) {
        throw std::invalid_argument(concat(label, ": the shape ", error.what()));
    }
    if (std::cmp_not_equal(box.size(), cells)) {
        throw std::invalid_argument(concat(label, ": ", to_string(box), " has ", box.size(),
                                           " cells, but ", cells, " were given"));
    }
}

Encoder checked_encoder(const std::string& label, const Compression& compression,
                        DataType type) try {
    if (compression.name.empty()) return codec::encode_adios_null;
    Encoder encoder = codec::adios_encoder(compression.name, compression.parameters, type);
    if (!encoder) throw UnsupportedError(compression.name + " is none of blosc, bzip2 and zfp");
    return encoder;
} catch (const UnsupportedError& error) {
    throw UnsupportedError(concat(label, ": ", error.what()));
} catch (const std::invalid_argument& error) {
    throw std::invalid_argument(concat(label, ": ", error.what()));
}

void put_name(Bytes& message, const Draft::Key& key, const Draft::Form& form) {
    put(message, key.is_attribute);
    put_text(message, key.path);
    put_text(message, form.stored_name);
    put(message, form.variable);
}

std::pair<Draft::Key, Draft::Form> take_name(Cursor& message) {
    const Draft::Key key{message.read<bool>(), take_text(message)};
    return {key, {take_text(message), message.read<bp::VariableForm>()}};
}

/// `blocks` has a writer, the array's shape and a box for each, and at least one.
Coverage coverage_of(const std::string& file, const std::string& path, std::size_t step,
                     std::size_t ndim, BytesView blocks) {
    std::shared_ptr<BlockTable> table;
    for (Cursor message = open_message(blocks); message.remaining() > 0;) {
        const auto writer = message.read<int>();
        const Corners whole = take_box(message, ndim);
        if (!table) table = outline_table(file, "/" + path, whole.view().box().count);
        const Box box = take_box(message, ndim).view().box();
        table->add(box.start, box.count, {.writer = writer});
    }
    table->step = static_cast<Index>(step);
    return find_coverage(table, Selection::all(table->shape));
}

}  // namespace

std::string Draft::label(const Key& key) const {
    return concat(file_, key.is_attribute ? ": the attribute /" : ": /", key.path);
}

Draft::Key Draft::key_of(const std::string& name, bool is_attribute) const {
    Key key{is_attribute, normal_path(name)};
    if (key.path.empty() || key.path.starts_with("__hyperslab__") ||
        key.path.find('\0') != std::string::npos) {
        throw std::invalid_argument(concat(file_, ": \"", name, "\" cannot be a name"));
    }
    return key;
}

Draft::Form Draft::form_for(const Key& key, const std::string& name,
                            const bp::VariableForm& wanted) const {
    const auto own = items_.find(key);
    const auto stored = stored_.find(key);
    if (own == items_.end() && stored == stored_.end()) {
        return {concat(name.starts_with('/') ? "/" : "", key.path), wanted};
    }
    const Form& form = own != items_.end() ? own->second.form : stored->second;
    if (form_name(form.variable) != form_name(wanted)) {
        throw std::invalid_argument(concat(label(key), " is ", form_name(form.variable),
                                           ", and BP cannot change that to ", form_name(wanted)));
    }
    if (wanted.has_operator && !form.variable.has_operator) {
        throw std::invalid_argument(
            concat(label(key), " was begun without compression, and BP5 cannot change that"));
    }
    return form;
}

void Draft::add_block(const std::string& name, const Extents* shape, const Box& box, DataType type,
                      BytesView cells, const Compression& compression) {
    const Key key = key_of(name, false);
    const bool local = shape == nullptr;
    check_block(label(key), local ? box.count : *shape, box, cells.size() / type.size_bytes);
    const bp::Kind kind = local ? bp::Kind::local_array : bp::Kind::global_array;
    Form form = form_for(key, name, {kind, type, box.ndim(), !compression.name.empty()});
    const Extents whole = local ? Extents(box.ndim()) : *shape;
    Buffer copy(cells.size());
    std::ranges::copy(cells, copy.data());

    auto found = items_.find(key);
    if (found == items_.end()) {
        Encoder encoder =
            form.variable.has_operator ? checked_encoder(label(key), compression, type) : Encoder();
        bp::ArrayToWrite array{{}, type, whole, local, std::move(encoder), {}, BoxList(box.ndim())};
        found = items_.emplace(key, Item{std::move(form), {}, std::move(array), compression}).first;
    }
    Item& item = found->second;
    if (item.array.shape != whole || item.compression != compression) {
        throw std::invalid_argument(
            concat(label(key), " has another shape or compression in this step already"));
    }
    item.array.boxes.push_back(Corners(box).view());
    item.array.cells.push_back(item.cells.emplace_back(std::move(copy)).data());
}

void Draft::set_value(const std::string& name, AttributeValue value, bool is_attribute) {
    const Key key = key_of(name, is_attribute);
    const auto has_zero = [](const std::string& text) { return text.find('\0') != text.npos; };
    if ((value.numbers.empty() && value.strings.empty()) ||
        std::ranges::any_of(value.strings, has_zero)) {
        throw std::invalid_argument(
            concat(label(key), ": BP has no empty lists, and no zero bytes in strings"));
    }
    Form form = form_for(key, name, {bp::Kind::global_value, value.type});
    items_.insert_or_assign(key, Item{std::move(form), std::move(value)});
}

Bytes Draft::claims(int rank) const {
    Bytes message;
    for (const auto& [key, item] : items_) {
        const bp::VariableForm& form = item.form.variable;
        std::string claim = form_name(form);
        Bytes blocks;
        if (has_blocks(form)) {
            const bp::ArrayToWrite& array = item.array;
            if (!array.local) claim += concat(" and the shape ", to_string(array.shape));
            if (form.has_operator) claim += ", compressed";
            const Corners whole(Box{Extents(form.ndim), array.shape});
            for (std::size_t block = 0; block < array.boxes.size() && !array.local; ++block) {
                put(blocks, rank);
                put_box(blocks, whole.view());
                put_box(blocks, array.boxes[block]);
            }
        } else {
            Bytes value = item.value.numbers;
            for (const std::string& text : item.value.strings) put_text(value, text);
            claim += concat(" with the checksum ", digest(value));
        }
        put_name(message, key, item.form);
        put_text(message, claim);
        put_bytes(message, blocks);
    }
    return message;
}

Bytes Draft::judge(const std::vector<Bytes>& ranks, std::size_t step) const {
    struct Claim {
        int rank;
        Form form;
        std::string text;
        Bytes blocks{};
        bool disputed = false;
    };
    std::map<Key, Claim> merged;
    std::string disputes;
    for (int rank = 0; std::cmp_less(rank, ranks.size()); ++rank) {
        for (Cursor message = open_message(ranks[rank]); message.remaining() > 0;) {
            const auto [key, form] = take_name(message);
            const std::string text = take_text(message);
            const Bytes blocks = take_bytes(message);
            Claim& first = merged.try_emplace(key, Claim{rank, form, text}).first->second;
            first.blocks.insert(first.blocks.end(), blocks.begin(), blocks.end());
            if (text == first.text || std::exchange(first.disputed, true)) continue;
            disputes += concat(disputes.empty() ? "" : "\n", label(key), " is not stored: rank ",
                               first.rank, " has ", first.text, ", but rank ", rank, " has ", text);
        }
    }

    Bytes names;
    Bytes first_gap;
    std::string report;
    std::size_t incomplete = 0;
    for (const auto& [key, claim] : merged) {
        if (claim.disputed) continue;
        put_name(names, key, claim.form);
        put(names, claim.rank);
        if (claim.blocks.empty()) continue;
        const Coverage coverage =
            coverage_of(file_, key.path, step, claim.form.variable.ndim, claim.blocks);
        if (coverage.complete() || ++incomplete > reported_arrays) continue;
        report += coverage.report() + "\n";
        if (incomplete > 1) continue;
        put_name(first_gap, key, claim.form);
        put_bytes(first_gap, claim.blocks);
    }
    if (incomplete > reported_arrays) {
        report += concat("... and ", incomplete - reported_arrays, " more arrays have gaps\n");
    }
    Bytes verdict;
    put_text(verdict, disputes);
    put_text(verdict, report);
    verdict.insert(verdict.end(), first_gap.begin(), first_gap.end());
    verdict.insert(verdict.end(), names.begin(), names.end());
    return verdict;
}

Draft::Agreement Draft::agree(const Communicator& comm, std::size_t step) const {
    Bytes own;
    together(comm, nullptr, [&] { own = claims(comm.rank()); });
    const std::vector<Bytes> ranks = gather(comm, std::move(own));
    const Bytes verdict = from_root(comm, [&](Bytes& message) { message = judge(ranks, step); });
    Agreement agreed;
    together(comm, nullptr, [&] {
        Cursor message = open_message(verdict);
        agreed.disputes = take_text(message);
        agreed.gap_report = take_text(message);
        if (!agreed.gap_report.empty()) {
            const auto [key, form] = take_name(message);
            agreed.coverage =
                coverage_of(file_, key.path, step, form.variable.ndim, take_bytes(message));
        }
        while (message.remaining() > 0) {
            const auto& [key, form] = *agreed.forms.insert(take_name(message)).first;
            const bool is_first = message.read<int>() == comm.rank();
            const auto item = items_.find(key);
            if (item != items_.end() && has_blocks(form.variable)) {
                agreed.step.arrays.emplace_back(item->second.array).name = form.stored_name;
            } else if (is_first) {
                (key.is_attribute ? agreed.step.attributes : agreed.step.values)
                    .emplace_back(form.stored_name, item->second.value);
            }
        }
    });
    return agreed;
}

void Draft::settle(Forms forms) {
    stored_.merge(forms);
    items_.clear();
}

}  // namespace hyperslab
