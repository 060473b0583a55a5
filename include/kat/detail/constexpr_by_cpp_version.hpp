// `constexpr` from a given standard on.
#ifndef KAT_DETAIL_CONSTEXPR_BY_CPP_VERSION_HPP
#define KAT_DETAIL_CONSTEXPR_BY_CPP_VERSION_HPP

#if __cplusplus >= 201402L
#define CONSTEXPR_SINCE_CPP_14 constexpr
#else
#define CONSTEXPR_SINCE_CPP_14
#endif

#if __cplusplus >= 201703L
#define CONSTEXPR_SINCE_CPP_17 constexpr
#else
#define CONSTEXPR_SINCE_CPP_17
#endif

#endif
