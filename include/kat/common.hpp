// Logical traits, as in C++17. This and the other .hpp headers also serve plain host compilers.
#ifndef KAT_COMMON_HPP
#define KAT_COMMON_HPP

#include <kat/detail/constexpr_by_cpp_version.hpp>
#include <kat/detail/traits.hpp>

namespace kat {

template <typename... Traits>
struct conjunction : true_type {};
template <typename Trait>
struct conjunction<Trait> : Trait {};
template <typename First, typename... Rest>
struct conjunction<First, Rest...> : detail::conditional_t<bool(First::value), conjunction<Rest...>, First> {};

template <typename... Traits>
struct disjunction : false_type {};
template <typename Trait>
struct disjunction<Trait> : Trait {};
template <typename First, typename... Rest>
struct disjunction<First, Rest...> : detail::conditional_t<bool(First::value), First, disjunction<Rest...>> {};

template <typename Trait>
struct negation : bool_constant<!bool(Trait::value)> {};

template <typename T, typename... Ts>
struct is_any_of : detail::is_one_of<T, Ts...> {};

} // namespace kat

#endif
