// Every codec on sound and on damaged input. The samples are the fuzz targets' seeds.
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "../fuzz/codec_case.hpp"
#include "check.hpp"

namespace {

using namespace hyperslab;
using codec_case::Case;

bool lacks_library(const Case& sample) {
    try {
        Bytes out(sample.decoded_bytes);
        decode(sample.codec, {sample.type, sample.count}, sample.stored, out);
        return false;
    } catch (const UnsupportedError& error) {
        return std::string_view(error.what()).ends_with("without libbz2");
    }
}

const std::map<std::string, Case>& samples() {
    static const auto all = [] {
        std::map<std::string, Case> found;
        const auto inputs = std::filesystem::path(TEST_DATA).parent_path() / "fuzz/inputs";
        for (const std::string target : {"adios_operator", "hdf5_filter"}) {
            for (const auto& entry : std::filesystem::directory_iterator(inputs / target)) {
                const std::string name = entry.path().filename();
                if (!name.starts_with("sound-")) continue;
                std::ifstream file(entry.path(), std::ios::binary);
                const std::string content(std::istreambuf_iterator<char>(file), {});
                const Case sample(std::as_bytes(std::span(content)));
                if (!lacks_library(sample)) found.emplace(concat(target, "/", name), sample);
            }
        }
        return found;
    }();
    return all;
}

/// ZFP's samples lose a little.
bool has_sample_values(BytesView cells) {
    Cursor cursor(cells, "the cells");
    for (int i = 0; i < 270; ++i) {
        const int expected = i / 3 % 13;
        if (!(std::abs(cursor.read<float>() - static_cast<float>(expected)) < 0.01F)) return false;
    }
    return true;
}

bool mentions(const std::string& text, std::string_view word) {
    return text.find(word) != std::string::npos;
}

}  // namespace

TEST(sound_blocks_decode) {
    CHECK(samples().size() >= 35);
    for (const auto& [name, sample] : samples()) {
        const auto cells = sample.decode_and_check();
        CHECK(cells && has_sample_values(*cells));
    }
}

TEST(output_need_not_be_aligned) {
    for (const auto& [name, sample] : samples()) {
        Bytes memory(sample.decoded_bytes + 1);
        const auto out = MutableBytesView(memory).subspan(1);
        decode(sample.codec, {sample.type, sample.count}, sample.stored, out);
        CHECK(has_sample_values(out));
    }
}

TEST(a_block_that_is_cut_short_is_refused) {
    for (auto [name, sample] : samples()) {
        // Where ZFP's blocks vary in length, the zeros that it is padded with can pass for some.
        const bool always_noticed = !mentions(name, "zfp");
        const std::size_t whole_bytes = sample.stored.size();
        while (!sample.stored.empty()) {
            sample.stored.pop_back();
            const auto cells = sample.decode_and_check();
            if (!cells) continue;
            // A Blosc2 frame ends in a trailer that is not needed.
            CHECK(!always_noticed || (mentions(name, "blosc2") && has_sample_values(*cells)));
            CHECK(!mentions(name, "rate") || sample.stored.size() + 8 > whole_bytes);
        }
    }
}

TEST(changed_bytes_never_crash_and_checksums_notice_them) {
    for (auto [name, sample] : samples()) {
        const bool has_checksum =
            mentions(name, "gzip") || mentions(name, "bzip2") || mentions(name, "fletcher32");
        for (std::byte& byte : sample.stored) {
            for (const std::byte change : {std::byte{0x01}, std::byte{0x80}, std::byte{0xFF}}) {
                byte ^= change;
                const auto cells = sample.decode_and_check();
                CHECK(!cells || !has_checksum || has_sample_values(*cells));
                byte ^= change;
            }
        }
    }
}

TEST(blosc_decodes_by_sections_and_survives_changed_bytes) {
    for (auto [name, sample] : samples()) {
        const bool has_sections = mentions(name, "blosc") && !mentions(name, "blosc2");
        for (const std::size_t wanted_bytes : {1, 300, 600, 5000}) {
            const auto cells = sample.decode_by_sections(wanted_bytes);
            CHECK(cells.has_value() == has_sections);
            CHECK(!cells || has_sample_values(*cells));
        }
        if (!has_sections) continue;
        for (std::byte& byte : sample.stored) {
            for (const std::byte change : {std::byte{0x01}, std::byte{0x80}, std::byte{0xFF}}) {
                byte ^= change;
                static_cast<void>(sample.decode_by_sections(300));
                byte ^= change;
            }
        }
        while (!sample.stored.empty()) {
            sample.stored.pop_back();
            CHECK(!sample.decode_by_sections(300));
        }
    }
}

TEST(another_decoded_size_is_refused) {
    for (auto [name, sample] : samples()) {
        for (const std::size_t size : {0, 4, 1076, 1079, 1081, 1084, 100000}) {
            sample.decoded_bytes = size;
            CHECK(!sample.decode_and_check());
        }
    }
}

TEST(an_impossible_size_is_refused_without_decoding) {
    for (const auto& entry : samples()) {
        const Case& sample = entry.second;
        const auto head =
            BytesView(sample.stored).first(std::min(sample.stored.size(), codec_head_bytes));
        const std::string message = check::thrown<CorruptFileError>(
            [&] { check_decoded_size(sample.codec, head, sample.stored.size(), 1ULL << 30); });
        CHECK(mentions(message, "1073741824 bytes"));
    }
}

TEST(a_blosc_chunk_inherits_nothing_from_the_one_before) {
    // A Blosc 2 chunk with a setting for its shuffle, which a Blosc 1 header has no room for.
    const Case& plain = samples().at("hdf5_filter/sound-blosc-zstd");
    Case with_setting = samples().at("hdf5_filter/sound-blosc2-lz4");
    const std::size_t chunk = std::to_integer<std::size_t>(with_setting.stored[14]);
    std::fill_n(&with_setting.stored[chunk + 24], 6, std::byte{2});
    with_setting.codec = plain.codec;
    with_setting.stored.erase(with_setting.stored.begin(), with_setting.stored.begin() + chunk);
    with_setting.decoded_bytes = Cursor(BytesView(with_setting.stored).subspan(4), "").u32();
    CHECK(with_setting.decode_and_check());
    const auto cells = plain.decode_and_check();
    CHECK(cells && has_sample_values(*cells));
}

TEST(threads_decode_side_by_side) {
    const auto decode_all = [] {
        for (const auto& [name, sample] : samples()) {
            Bytes out(sample.decoded_bytes);
            decode(sample.codec, {sample.type, sample.count}, sample.stored, out);
            CHECK(has_sample_values(out));
        }
    };
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) thread = std::jthread(decode_all);
}

TEST(what_is_not_supported_is_named) {
    const auto refusal = [](const Filter& filter, const Bytes& stored) {
        Bytes out(8);
        return check::thrown<UnsupportedError>([&] { decode({filter}, {}, stored, out); });
    };
    const Bytes png{std::byte{4}, std::byte{1}, {}, {}};
    const Filter adios{filter_kind("adios_operator"), {0, 8, 4, 0}, ""};
    CHECK(mentions(refusal(adios, png), "'png'"));
    CHECK(codec_name({adios}, png) == "png");
    CHECK(mentions(refusal(adios, {{}, std::byte{2}, {}, {}}), "'blosc' in layout version 2"));
    CHECK(mentions(refusal(hdf5_filter(32017, {}, "SZ; see its manual"), png), "SZ (32017)"));
    CHECK(mentions(refusal(hdf5_filter(4, {}, ""), png), "szip"));
}

TEST(the_compressor_gives_a_codec_its_name) {
    CHECK(codec_name(samples().at("hdf5_filter/sound-shuffle-gzip-fletcher32").codec, {}) ==
          "gzip");
    CHECK(codec_name(samples().at("hdf5_filter/sound-bitshuffle-lz4").codec, {}) == "bitshuffle");
    CHECK(codec_name(samples().at("hdf5_filter/sound-shuffle").codec, {}).empty());
    const Case& null = samples().at("adios_operator/sound-null");
    CHECK(codec_name(null.codec, null.stored).empty());
}
