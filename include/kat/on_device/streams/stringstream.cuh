// A thread's own text, on the device heap. It grows as needed, and traps if the heap is full.
#ifndef KAT_ON_DEVICE_STREAMS_STRINGSTREAM_CUH
#define KAT_ON_DEVICE_STREAMS_STRINGSTREAM_CUH

#include <kat/on_device/c_standard_library/string.cuh>
#include <kat/on_device/ptx/miscellany.cuh>
#include <kat/on_device/streams/format.cuh>

#if KAT_HAS_STD
#include <cstdio>
#include <cstdlib>
#endif

namespace kat {

class stringstream {
  public:
    using char_type = char;
    using pos_type = size_t;

    // A size of 0 allocates nothing until there is text.
    KAT_DEV stringstream(size_t initial_buffer_size = 0) { reserve(initial_buffer_size); }
    KAT_DEV stringstream(const stringstream &other) : stringstream(other.capacity_) {
        if (buffer_)
            c_std_lib::memcpy(buffer_, other.buffer_, (length_ = other.length_) + 1);
    }
    KAT_DEV stringstream(stringstream &&other) noexcept { swap(other); }
    KAT_DEV stringstream &operator=(stringstream other) noexcept {
        swap(other);
        return *this;
    }
    KAT_DEV ~stringstream() {
        if (buffer_)
            ::free(buffer_);
    }

    // Always terminated; null while there is no buffer.
    KAT_DEV const char *c_str() const { return buffer_; }
    KAT_DEV pos_type tellp() const { return length_; }
    KAT_DEV bool empty() const { return length_ == 0; }
    KAT_DEV size_t capacity() const { return capacity_; }

    // Drops the text from `position` on.
    KAT_DEV stringstream &seekp(pos_type position) {
        if (position < length_)
            length_ = position;
        flush();
        return *this;
    }
    KAT_DEV void clear() { seekp(0); }
    KAT_DEV void flush() {
        if (buffer_)
            buffer_[length_] = '\0';
    }
    KAT_DEV void recycle() { reserve(2 * capacity_ + 16); }

    KAT_COMPACT KAT_DEV void reserve(size_t capacity) {
        if (capacity <= capacity_)
            return;

        char *larger = static_cast<char *>(::malloc(capacity + 1));
        if (!larger) {
            ::printf("kat::stringstream: the device heap has no room for %llu bytes; raise cudaLimitMallocHeapSize\n",
                     capacity + 1ull);
            ptx::trap();
            return;
        }

        if (buffer_) {
            c_std_lib::memcpy(larger, buffer_, length_);
            ::free(buffer_);
        }
        buffer_ = larger;
        capacity_ = capacity;
        flush();
    }

    template <bool MayBeFloat = true>
    KAT_COMPACT KAT_DEV stringstream &write(format::field field) {
        // The text may be this stream's own, which grows as it is written and moves with the buffer.
        const size_t own_offset = reinterpret_cast<size_t>(field.value.characters) - reinterpret_cast<size_t>(buffer_);
        const bool is_own = buffer_ && field.value.characters && own_offset <= length_;
        if (is_own && unsigned(field.format.precision) > length_ - own_offset)
            field.format.precision = int(length_ - own_offset);

        for (;;) {
            detail::text_sink sink{buffer_, capacity_, length_};
            detail::write_field<MayBeFloat>(sink, field.value, field.format);
            if (sink.length <= capacity_) {
                length_ = sink.length;
                flush();
                return *this;
            }

            reserve(sink.length + capacity_);
            if (is_own)
                field.value.characters = buffer_ + own_offset;
        }
    }

  private:
    char *buffer_ = nullptr; // holds capacity_ characters and the terminator
    size_t capacity_ = 0, length_ = 0;

    KAT_DEV void swap(stringstream &other) noexcept {
        kat::swap(buffer_, other.buffer_);
        kat::swap(capacity_, other.capacity_);
        kat::swap(length_, other.length_);
    }
};

// Integers, characters, C strings, pointers, and floating-point numbers with the fewest digits that read back.
template <typename T, detail::enable_if_t<detail::is_convertible<const T &, detail::field_value>::value &&
                                          !__is_class(T) && !detail::is_same<T, bool>::value> = 0>
KAT_FD stringstream &operator<<(stringstream &stream, const T &value) {
    return stream.write<detail::is_floating_point<T>::value>(format::fmt(value));
}
template <typename T, detail::enable_if_t<detail::is_one_of<T, __half, __nv_bfloat16>::value> = 0>
KAT_FD stringstream &operator<<(stringstream &stream, const T &value) {
    return stream.write(format::fmt(float(value)));
}
template <typename T, detail::enable_if_t<detail::is_same<T, bool>::value> = 0>
KAT_FD stringstream &operator<<(stringstream &stream, const T &value) {
    return stream.write<false>(format::fmt(value ? "true" : "false"));
}
KAT_FD stringstream &operator<<(stringstream &stream, const format::field &field) {
    return field.value.is_float() ? stream.write<true>(field) : stream.write<false>(field);
}

template <typename It>
KAT_ID stringstream &operator<<(stringstream &stream, const format::sequence<It> &sequence) {
    for (It it = sequence.first; it != sequence.last; ++it)
        stream << (it != sequence.first ? sequence.separator : "") << *it;
    return stream;
}

template <typename T>
KAT_FD stringstream &operator<<(stringstream &&stream, const T &value) {
    return stream << value;
}

} // namespace kat

#endif
