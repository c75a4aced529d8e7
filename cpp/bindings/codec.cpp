// Lends the core two decoders that come with Python packages, and decodes single blocks.
#include "codec/codec.hpp"

#include "codec/bzip2.hpp"
#include "codec/deflate.hpp"
#include "convert.hpp"
#include "gil.hpp"

namespace hyperslab::bindings {
namespace {

/// Runs on worker threads. The bz2 module lets go of the GIL while it decodes.
codec::Bzip2Result decode_with_bz2(BytesView in, MutableBytesView room) {
    using Status = codec::Bzip2Result::Status;
    // The module copies what it is given and makes; pieces keep those copies small.
    constexpr std::size_t piece_bytes = std::size_t{1} << 20;
    const WithGil gil;
    codec::Bzip2Result result{Status::unfinished};
    try {
        const py::object decompressor = call_python(import_module("bz2").attr("BZ2Decompressor"));
        while (!decompressor.attr("eof").cast<bool>()) {
            std::size_t given = 0;
            if (decompressor.attr("needs_input").cast<bool>()) {
                given = std::min(piece_bytes, in.size() - result.used_bytes);
                if (given == 0) return result;
            }
            const std::size_t left = room.size() - result.decoded_bytes;
            const py::bytes piece = call_python(decompressor.attr("decompress"),
                                                to_bytes(in.subspan(result.used_bytes, given)),
                                                std::min(piece_bytes, left + 1));
            const BytesView decoded = view_of(piece);
            std::ranges::copy(decoded.first(std::min(decoded.size(), left)),
                              room.data() + result.decoded_bytes);
            result.used_bytes += given;
            result.decoded_bytes += std::min(decoded.size(), left);
            if (decoded.size() > left) return result;
        }
        result.used_bytes -= py::len(decompressor.attr("unused_data"));
        result.status = Status::ended;
    } catch (const py::error_already_set& error) {
        if (error.matches(PyExc_ImportError)) {
            throw UnsupportedError("bzip2 cannot be decoded: this Python has no bz2 module");
        }
        if (!error.matches(PyExc_OSError)) throw;
        result.status = Status::invalid;
    }
    return result;
}

bool use_libdeflate(bool wanted) {
    std::string path = "/";  // no library
    try {
        if (wanted) path = from_str(py::module_::import("deflate._deflate").attr("__file__"));
    } catch (const py::error_already_set& error) {
        if (!error.matches(PyExc_ImportError) && !error.matches(PyExc_AttributeError)) throw;
    }
    return codec::use_libdeflate(path.c_str());
}

using Hdf5Filters = std::vector<std::pair<std::uint32_t, std::vector<std::uint64_t>>>;

void decode_hdf5_chunk(const Hdf5Filters& filters, const py::bytes& stored, py::array out) {
    Codec codec;
    for (const auto& [number, client_data] : filters) {
        codec.push_back(hdf5_filter(number, client_data, ""));
    }
    if ((out.flags() & py::array::c_style) == 0) throw py::value_error("out must be contiguous");
    const Extents count(out.shape(), out.shape() + out.ndim());
    const BlockLayout block{from_dtype(out.dtype()), count};
    const MutableBytesView cells(static_cast<std::byte*>(out.mutable_data()), out.nbytes());
    const BytesView in = view_of(stored);
    const WithoutGil released;  // the arguments keep both buffers alive
    check_decoded_size(codec, in.first(std::min(in.size(), codec_head_bytes)), in.size(),
                       cells.size());
    decode(codec, block, in, cells);
}

}  // namespace

void bind_codec(py::module_ module) {
    codec::set_bzip2_decoder(decode_with_bz2);
    use_libdeflate(true);
    module.def("use_libdeflate", use_libdeflate);
    module.def("decode_hdf5_chunk", decode_hdf5_chunk);
}

}  // namespace hyperslab::bindings
