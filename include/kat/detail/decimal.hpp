// A floating-point number's exact decimal digits. Every double is a finite decimal fraction, of at most 770 digits, so
// printing needs no tables: work them all out, then round.
#ifndef KAT_DETAIL_DECIMAL_HPP
#define KAT_DETAIL_DECIMAL_HPP

#include <kat/detail/traits.hpp>

// Formatting is long and never hot, so a kernel holds one copy of it.
#ifdef __clang__
#define KAT_COMPACT __attribute__((noinline, minsize))
#else
#define KAT_COMPACT __attribute__((noinline))
#endif
#define KAT_OUT_OF_LINE KAT_COMPACT KAT_IHD

namespace kat {
namespace detail {

// significand * 2^exponent, from the bits of an IEEE number without its sign.
struct binary_float {
    unsigned long long significand;
    int exponent;
    bool closer_below; // a power of 2, whose lower neighbour is half as far as the upper

    KAT_IHD binary_float(unsigned long long bits, int fraction_bits, int bias) {
        const unsigned long long hidden_bit = 1ull << fraction_bits;
        const int biased = int(bits >> fraction_bits);
        significand = biased != 0 ? bits % hidden_bit + hidden_bit : bits;
        exponent = (biased != 0 ? biased : 1) - bias - fraction_bits;
        closer_below = significand == hidden_bit && biased > 1;
    }
};

// Digits are named by their place: the digit at place p counts 10^p.
class decimal {
  public:
    KAT_OUT_OF_LINE void assign(unsigned long long significand, int power_of_2, int power_of_10 = 0) {
        for (size_ = 0; significand != 0; significand /= limb_base)
            limbs_[size_++] = unsigned(significand % limb_base);
        base_place_ = power_of_10 + (power_of_2 < 0 ? power_of_2 : 0); // 2^-n is 5^n / 10^n
        for (int left = power_of_2 < 0 ? -power_of_2 : power_of_2; left > 0;) {
            unsigned factor = 1;
            for (; left > 0 && factor < limb_base / 5; left--)
                factor *= power_of_2 < 0 ? 5 : 2;
            multiply_add(factor, 0, 0);
        }
    }

    KAT_OUT_OF_LINE unsigned digit(int place) const {
        const int index = place - base_place_;
        return index < 0 || index / 9 >= size_ ? 0 : limbs_[index / 9] / power_of_ten(index % 9) % 10;
    }

    // Both are 0 for the number 0.
    KAT_OUT_OF_LINE int highest_place() const {
        for (int place = base_place_ + 9 * size_ - 1; place >= base_place_; place--)
            if (digit(place) != 0)
                return place;
        return 0;
    }
    KAT_OUT_OF_LINE int lowest_place() const {
        for (int place = base_place_; place < base_place_ + 9 * size_; place++)
            if (digit(place) != 0)
                return place;
        return 0;
    }

    // To the nearest multiple of 10^place, and a tie to the even one.
    KAT_OUT_OF_LINE void round(int place) {
        if (place <= base_place_)
            return;
        const unsigned next = digit(place - 1);
        const bool up = next > 5 || (next == 5 && (lowest_place() < place - 1 || digit(place) % 2 != 0));
        const int limb = (place - base_place_) / 9;
        const unsigned unit = power_of_ten((place - base_place_) % 9);
        for (int i = 0; i < size_ && i <= limb; i++)
            limbs_[i] = i < limb ? 0 : limbs_[i] / unit * unit;
        if (up)
            multiply_add(1, unit, limb);
    }

    // The fewest digits that read back as `number`, and of those the nearest. The numbers that read back as it lie
    // between the midpoints to its neighbours, and 19 digits of each midpoint are enough to choose.
    KAT_OUT_OF_LINE void assign_shortest(const binary_float &number) {
        if (number.significand == 0)
            return assign(0, 0);
        const bool ends_count = number.significand % 2 == 0;
        assign(4 * number.significand + 2, number.exponent - 2);
        const int place = highest_place() - 18;
        const unsigned long long high = digits_from(place) - (lowest_place() >= place && !ends_count);
        assign(4 * number.significand - (number.closer_below ? 1 : 2), number.exponent - 2);
        const unsigned long long low = digits_from(place) + !(lowest_place() >= place && ends_count);

        unsigned long long unit = 1;
        int zeros = 0;
        for (; zeros < 18 && high - high % (10 * unit) >= low; zeros++)
            unit *= 10;
        assign(number.significand, number.exponent);
        round(place + zeros);
        const unsigned long long nearest = digits_from(place);
        assign(nearest < low ? nearest + unit : nearest > high ? nearest - unit : nearest, 0, place);
    }

  private:
    enum : unsigned { limb_base = 1000000000 };
    unsigned limbs_[88]; // nine digits each, lowest first
    int size_, base_place_;

    static KAT_IHD unsigned power_of_ten(int exponent) {
        unsigned power = 1;
        while (exponent-- > 0)
            power *= 10;
        return power;
    }

    KAT_IHD void multiply_add(unsigned factor, unsigned long long carry, int first_limb) {
        for (int i = first_limb; i < size_; i++, carry /= limb_base) {
            carry += static_cast<unsigned long long>(limbs_[i]) * factor;
            limbs_[i] = unsigned(carry % limb_base);
        }
        if (carry != 0)
            limbs_[size_++] = unsigned(carry);
    }

    // The whole part of number / 10^place.
    KAT_OUT_OF_LINE unsigned long long digits_from(int place) const {
        unsigned long long digits = 0;
        for (int p = highest_place(); p >= place; p--)
            digits = digits * 10 + digit(p);
        return digits;
    }
};

} // namespace detail
} // namespace kat

#endif
