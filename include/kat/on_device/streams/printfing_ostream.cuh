// A stream that gathers a thread's text and prints it in one piece, so that threads' lines do not interleave.
#ifndef KAT_ON_DEVICE_STREAMS_PRINTFING_OSTREAM_CUH
#define KAT_ON_DEVICE_STREAMS_PRINTFING_OSTREAM_CUH

#include <kat/on_device/grid_info.cuh>
#include <kat/on_device/streams/stringstream.cuh>

namespace kat {

namespace manipulators {
using prefix_generator_type = void (*)(stringstream &);
}

class printfing_ostream {
  public:
    // Who prints: every thread, or only the first of each warp, of each block, of the grid.
    enum class resolution { thread, warp, block, grid };
    using manipulator = printfing_ostream &(printfing_ostream &);

    KAT_DEV printfing_ostream(size_t initial_buffer_size = 256) : text_(initial_buffer_size) {}
    KAT_DEV printfing_ostream(const printfing_ostream &other) : text_(other.text_), settings_(other.settings_) {}
    KAT_DEV printfing_ostream(printfing_ostream &&other) noexcept
        : text_(detail::move(other.text_)), settings_(other.settings_) {
        other.settings_ = {};
    }
    KAT_DEV ~printfing_ostream() { flush(); }

    template <typename T, typename = decltype(detail::declval<stringstream &>() << detail::declval<const T &>())>
    KAT_DEV printfing_ostream &operator<<(const T &value) {
        if (prints())
            text_ << value;
        return *this;
    }
    KAT_FD printfing_ostream &operator<<(manipulator *manipulate) { return manipulate(*this); }

    KAT_COMPACT KAT_DEV void flush() {
        if (!prints() || (text_.empty() && !settings_.newline_on_flush))
            return;
        stringstream prefix;
        if (settings_.generate_prefix)
            settings_.generate_prefix(prefix);
        ::printf("%s%s%s", prefix.empty() ? "" : prefix.c_str(), text_.empty() ? "" : text_.c_str(),
                 settings_.newline_on_flush ? "\n" : "");
        text_.clear();
    }

    KAT_DEV printfing_ostream &append_newline_on_flush() { return settings_.newline_on_flush = true, *this; }
    KAT_DEV printfing_ostream &no_newline_on_flush() { return settings_.newline_on_flush = false, *this; }
    // The generator runs at each flush.
    KAT_DEV printfing_ostream &set_prefix_generator(manipulators::prefix_generator_type generator) {
        return settings_.generate_prefix = generator, *this;
    }
    KAT_DEV printfing_ostream &no_prefix() { return set_prefix_generator(nullptr); }
    KAT_DEV resolution printing_resolution() const { return settings_.printers; }
    // Also drops the pending text and the prefix.
    KAT_DEV printfing_ostream &set_printing_resolution(resolution printers) {
        text_.clear();
        settings_.printers = printers;
        return no_prefix();
    }

  private:
    struct settings {
        manipulators::prefix_generator_type generate_prefix = nullptr;
        resolution printers = resolution::thread;
        bool newline_on_flush = false;
    };
    stringstream text_;
    settings settings_;

    KAT_DEV bool prints() const {
        switch (settings_.printers) {
        case resolution::warp:
            return thread::is_first_in_warp();
        case resolution::block:
            return thread::is_first_in_block();
        case resolution::grid:
            return thread::is_first_in_grid();
        default:
            return true;
        }
    }
};

namespace manipulators {

KAT_ID printfing_ostream &flush(printfing_ostream &stream) {
    return stream.flush(), stream;
}
KAT_ID printfing_ostream &endl(printfing_ostream &stream) {
    return flush(stream << '\n');
}
KAT_ID printfing_ostream &no_prefix(printfing_ostream &stream) {
    return stream.no_prefix();
}
KAT_ID printfing_ostream &newline_on_flush(printfing_ostream &stream) {
    return stream.append_newline_on_flush();
}
KAT_ID printfing_ostream &no_newline_on_flush(printfing_ostream &stream) {
    return stream.no_newline_on_flush();
}

struct prefix_setting_manipulator_type {
    prefix_generator_type generator;
};
struct resolution_setting_manipulator_type {
    printfing_ostream::resolution printers;
};

KAT_FD prefix_setting_manipulator_type prefix(prefix_generator_type generator) {
    return {generator};
}
KAT_FD resolution_setting_manipulator_type resolution(printfing_ostream::resolution printers) {
    return {printers};
}

KAT_FD printfing_ostream &operator<<(printfing_ostream &stream, prefix_setting_manipulator_type setting) {
    return stream.set_prefix_generator(setting.generator);
}
KAT_FD printfing_ostream &operator<<(printfing_ostream &stream, resolution_setting_manipulator_type setting) {
    return stream.set_printing_resolution(setting.printers);
}

} // namespace manipulators

using manipulators::endl;
using manipulators::flush;

} // namespace kat

#include <kat/on_device/streams/prefix_generators.cuh>

#endif
