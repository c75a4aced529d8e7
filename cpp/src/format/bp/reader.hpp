// A BP3, BP4 or BP5 dataset: metadata in, block tables out.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "format/bp/contents.hpp"
#include "format/bp/description.hpp"
#include "format/bp/parser.hpp"
#include "index/block_table.hpp"

namespace hyperslab::bp {

/// An id is a place in the list of variables. Damage after the first step does not throw: see
/// `Status::damage`. A step that does not hold the variable throws std::out_of_range.
class Reader final : public Catalog {
   public:
    explicit Reader(const CatalogOptions& options)
        : storage_(options.storage), path_(options.path), loader_(options) {}

    Bytes load(bool for_others) override;
    void refresh(BytesView loaded) override;
    void close() override;
    [[nodiscard]] Status status() const override;

    std::optional<Entry> find(std::string_view path, StepView view) override;
    std::vector<std::string> members(std::string_view path, StepView view) override;
    Attributes attributes(std::string_view path, StepView view) override;
    std::optional<AttributeValue> attribute(std::string_view path, std::string_view name,
                                            StepView view) override;

    std::vector<Span> spans() override { return contents_.spans(); }

    std::vector<Step> steps(std::uint64_t id) override {
        return contents_.variables().at(id).steps;
    }
    std::vector<Step> later_steps(std::uint64_t id, std::size_t known) override {
        const std::span<const Step> all = contents_.variables().at(id).steps;
        const auto later = all.subspan(std::min(known, all.size()));
        return {later.begin(), later.end()};
    }
    Description describe(std::uint64_t id, Step step) override;
    TablePtr table(std::uint64_t id, Step step, std::string_view /*path*/,
                   BytesView /*index*/) override {
        return build(id, step, false);
    }
    TablePtr all_blocks(std::uint64_t id, Step step, std::string_view /*path*/) override {
        return build(id, step, true);
    }
    std::string stored_name(std::uint64_t id) override { return contents_.variables().at(id).name; }
    std::vector<std::size_t> blocks_per_stored_step(std::uint64_t id) override;

    [[nodiscard]] const Contents& contents() const { return contents_; }
    /// Shows the name and the first block of each variable, both as they are stored.
    void visit_first_blocks(
        const std::function<void(const std::string&, const StoredBlock&)>& visitor) const;

   private:
    void scan();
    /// An empty one if no name starts with this path.
    [[nodiscard]] const NameTree::Node& node_at(std::string_view path) const;
    void visit(std::uint64_t variable, Step step, const BlockVisitor& visitor) const;
    [[nodiscard]] TablePtr build(std::uint64_t variable, Step step, bool every_value) const;
    [[nodiscard]] std::string label(std::uint64_t variable, Step step) const;
    [[nodiscard]] std::string subfile_path(std::uint64_t subfile) const;

    std::shared_ptr<Storage> storage_;
    std::string path_;
    MetadataLoader loader_;
    /// Between `load` and `refresh`.
    std::optional<Metadata> loaded_;
    Metadata metadata_;
    Header header_;
    Contents contents_;
    std::unique_ptr<Parser> parser_;
    std::string damage_;
};

}  // namespace hyperslab::bp
