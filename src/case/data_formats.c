#include "case/data_formats.h"

#include <string.h>

static const DataFormat formats[] = {
    {".npy", DATA_NPY, "a NumPy array", .signature = "\x93NUMPY"},
    {".npz", DATA_ARCHIVE, "a NumPy archive", "npz"},
    {".safetensors", DATA_ARCHIVE, "a safetensors archive", "safetensors"},
    {".pt", DATA_ARCHIVE, "a PyTorch archive", "torch", "\x80\2\x8a\n\x6c\xfc"}, /* as before PyTorch 1.6 */
    {".pth", DATA_ARCHIVE, "a PyTorch archive", "torch"},
    {".ckpt", DATA_ARCHIVE, "a PyTorch archive", "torch"},
    {".csv", DATA_TABLE, "a table in text", "csv"},
    {".tsv", DATA_TABLE, "a table in text", "tsv"},
    {".zst", DATA_COMPRESSED, "compressed by Zstandard", .signature = "\x28\xb5\x2f\xfd"},
    {".gz", DATA_COMPRESSED, "compressed by gzip", .signature = "\x1f\x8b\x08"},
    {".bz2", DATA_COMPRESSED, "compressed by bzip2", .signature = "BZh91AY&SY"},
    {".xz", DATA_COMPRESSED, "compressed by xz", .signature = "\xfd\x37zXZ"},
    {".zip", DATA_FOREIGN, "a ZIP archive, as .npz and .pt files are", .signature = "PK\3\4"},
    {".h5", DATA_FOREIGN, "an HDF5 file", .signature = "\x89HDF\r\n"},
    {".hdf5", DATA_FOREIGN, "an HDF5 file"},
    {".nc", DATA_FOREIGN, "a netCDF file"},
    {".mat", DATA_FOREIGN, "a MATLAB file", .signature = "MATLAB "},
    {".mtx", DATA_FOREIGN, "a Matrix Market file", .signature = "%%MatrixMarket"},
    {".parquet", DATA_FOREIGN, "a Parquet file", .signature = "PAR1\x15"},
    {".arrow", DATA_FOREIGN, "an Arrow file", .signature = "ARROW1"},
    {".feather", DATA_FOREIGN, "an Arrow file"},
    {".gguf", DATA_FOREIGN, "a GGUF file", .signature = "GGUF\3"},
    {".onnx", DATA_FOREIGN, "an ONNX model"},
    {".pkl", DATA_FOREIGN, "a Python pickle", .signature = "\x80\4\x95"},
    {".pickle", DATA_FOREIGN, "a Python pickle", .signature = "\x80\5\x95"},
    {".json", DATA_FOREIGN, "a JSON file"},
    {".xlsx", DATA_FOREIGN, "a spreadsheet"},
    {".tar", DATA_FOREIGN, "a tar archive"},
    {".tgz", DATA_FOREIGN, "a tar archive"},
    {".lz4", DATA_FOREIGN, "compressed by LZ4"},
    {".png", DATA_FOREIGN, "a PNG image", .signature = "\x89PNG\r\n"},
    {".jpg", DATA_FOREIGN, "a JPEG image"},
    {".jpeg", DATA_FOREIGN, "a JPEG image"},
    {".bmp", DATA_FOREIGN, "a BMP image"},
    {".tif", DATA_FOREIGN, "a TIFF image"},
    {".tiff", DATA_FOREIGN, "a TIFF image"},
    {".pgm", DATA_FOREIGN, "a Netpbm image"},
    {".ppm", DATA_FOREIGN, "a Netpbm image"},
    {".wav", DATA_FOREIGN, "a WAV file"},
};

const DataFormat *data_format_by_extension(const char *path) {
    for (size_t i = 0; i < COUNT(formats); i++)
        if (has_extension(path, formats[i].extension))
            return &formats[i];
    return NULL;
}

const DataFormat *data_format_by_signature(Bytes start) {
    /* A safetensors file starts with its header's length in 8 bytes, and then that header's JSON. */
    if (start.size_bytes >= 10 && memcmp(start.data + 4, "\0\0\0\0{\"", 6) == 0)
        return data_format_by_extension("a.safetensors");

    for (size_t i = 0; i < COUNT(formats); i++) {
        const char *signature = formats[i].signature;
        if (signature && start.size_bytes >= strlen(signature) && memcmp(start.data, signature, strlen(signature)) == 0)
            return &formats[i];
    }
    return NULL;
}

const DataFormat text_table_format = {".txt", DATA_TABLE, "text", "text"};

bool is_text_with_numbers(Bytes start) {
    enum { FEWEST_BYTES = 8 }; /* fewer could be a binary value by chance */
    bool has_digit = false, has_space = false;
    size_t foreign_count = 0;

    for (size_t i = 0; i < start.size_bytes; i++) {
        unsigned char byte = (unsigned char)start.data[i];
        bool is_space = byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
        if (byte < ' ' && !is_space)
            return false;
        has_digit |= byte >= '0' && byte <= '9';
        has_space |= is_space;
        foreign_count += !is_space && !strchr("0123456789+-.,;eE", byte);
    }

    /* The rest may be a header or a comment. */
    return start.size_bytes >= FEWEST_BYTES && has_digit && has_space && foreign_count <= start.size_bytes / 2;
}

const char *split_array_name(Arena *arena, const char *text, const char **array) {
    *array = NULL;
    for (const char *colon = strchr(text, ':'); colon; colon = strchr(colon + 1, ':')) {
        const char *path = arena_copy(arena, text, (size_t)(colon - text));
        if (data_format_by_extension(path) && colon[1]) {
            *array = colon + 1;
            return path;
        }
    }
    return text;
}

bool check_output_format(const char *path, Error *err) {
    const DataFormat *format = data_format_by_extension(path);
    if (!format || format->kind == DATA_NPY)
        return true;
    return fail(err, STATUS_BAD_INPUT, "%s would not be %s: outputs are written as .npy, or else as raw bytes", path,
                format->description);
}
