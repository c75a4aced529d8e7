// Lends the core two codecs that come with Python packages, and codes HDF5's chunks.
#include "codec/codec.hpp"

#include "codec/bzip2.hpp"
#include "codec/deflate.hpp"
#include "convert.hpp"
#include "gil.hpp"
#include "write/encode.hpp"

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

std::size_t encode_with_bz2(BytesView in, MutableBytesView room, int level) {
    const WithGil gil;
    const py::bytes stream = call_python(
        import_module("bz2").attr("compress"),
        py::memoryview::from_memory(in.data(), static_cast<py::ssize_t>(in.size())), level);
    const BytesView bytes = view_of(stream);
    std::ranges::copy(bytes, codec::claim("bzip2", room, bytes.size()).data());
    return bytes.size();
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

Codec hdf5_codec(const Hdf5Filters& filters) {
    Codec codec;
    for (const auto& [number, client_data] : filters) {
        codec.push_back(hdf5_filter(number, client_data, ""));
    }
    return codec;
}

/// The stored bytes of all chunks back to back, and where each ends.
py::tuple encode_hdf5_chunks(const Hdf5Filters& filters, const std::vector<py::array>& chunks,
                             int threads) {
    const Encoder encoder = encoder_of(hdf5_codec(filters));
    if (!encoder) throw py::value_error("one of the filters has no encoder");
    std::vector<BlockToEncode> blocks;
    std::size_t size_bytes = 0;
    for (const py::array& chunk : chunks) {
        const auto ndim = static_cast<std::size_t>(chunk.ndim());
        const bool dense = (chunk.flags() & py::array::c_style) != 0;
        blocks.push_back({from_dtype(chunk.dtype()),
                          static_cast<const std::byte*>(chunk.data()),
                          {chunk.shape(), ndim},
                          {chunk.strides(), dense ? 0 : ndim},
                          &encoder});
        size_bytes += chunk.nbytes();
    }
    auto stored = std::make_unique<Bytes>();
    std::vector<std::size_t> ends;
    without_gil([&] {
        stored->reserve(size_bytes);
        encode_blocks(blocks, threads, [&](std::size_t, const EncodedBlock& encoded) {
            stored->insert(stored->end(), encoded.stored.begin(), encoded.stored.end());
            ends.push_back(stored->size());
        });
    });
    const BytesView bytes = *stored;
    const py::capsule owner(stored.release(), [](void* own) { delete static_cast<Bytes*>(own); });
    const py::array_t<std::uint8_t> array(static_cast<py::ssize_t>(bytes.size()),
                                          reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                          owner);
    return py::make_tuple(array, ends);
}

void decode_hdf5_chunk(const Hdf5Filters& filters, const py::bytes& stored, py::array out) {
    const Codec codec = hdf5_codec(filters);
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
    codec::set_bzip2(decode_with_bz2, encode_with_bz2);
    use_libdeflate(true);
    module.def("use_libdeflate", use_libdeflate);
    module.def("decode_hdf5_chunk", decode_hdf5_chunk);
    module.def("can_encode_hdf5",
               [](const Hdf5Filters& filters) { return bool(encoder_of(hdf5_codec(filters))); });
    module.def("encode_hdf5_chunks", encode_hdf5_chunks);
}

}  // namespace hyperslab::bindings
