/* Thrust's algorithms, each against the standard library's, on several tiles with a ragged last one. */
#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/extrema.h>
#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/merge.h>
#include <thrust/partition.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/transform_reduce.h>
#include <thrust/unique.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "check.h"

typedef std::vector<int> Host;
typedef thrust::device_vector<int> Device;

struct IsOdd {
    __host__ __device__ bool operator()(int value) const { return value & 1; }
};

struct ByLastDigit {
    __host__ __device__ bool operator()(int a, int b) const { return abs(a) % 10 < abs(b) % 10; }
};

struct Product {
    __host__ __device__ double operator()(thrust::tuple<int, int> pair) const {
        return (double)thrust::get<0>(pair) * thrust::get<1>(pair);
    }
};

static Host fetched(Device::iterator first, Device::iterator last) {
    Host values(last - first);
    thrust::copy(first, last, values.begin());
    return values;
}

static Host fetched(Device &values) {
    return fetched(values.begin(), values.end());
}

static void check_sums(const Host &host) {
    Device device = host, sums(host.size());
    Host expected(host.size());
    CHECK(thrust::reduce(device.begin(), device.end()) == std::accumulate(host.begin(), host.end(), 0));
    CHECK(thrust::count_if(device.begin(), device.end(), IsOdd()) == std::count_if(host.begin(), host.end(), IsOdd()));
    CHECK(thrust::max_element(device.begin(), device.end()) - device.begin() ==
          std::max_element(host.begin(), host.end()) - host.begin());
    auto pairs = thrust::make_zip_iterator(thrust::make_tuple(device.begin(), device.begin()));
    CHECK(thrust::transform_reduce(pairs, pairs + host.size(), Product(), 0.0, thrust::plus<double>()) ==
          std::inner_product(host.begin(), host.end(), host.begin(), 0.0));
    thrust::inclusive_scan(device.begin(), device.end(), sums.begin());
    std::partial_sum(host.begin(), host.end(), expected.begin());
    CHECK(fetched(sums) == expected);
    /* Blocks pass a double on with its flag, in 16 bytes. */
    thrust::device_vector<double> wide = device;
    thrust::inclusive_scan(wide.begin(), wide.end(), wide.begin());
    sums = wide;
    CHECK(fetched(sums) == expected);
}

static void check_selections(Host host) {
    Device device = host, odd(host.size());
    auto last = thrust::copy_if(device.begin(), device.end(), odd.begin(), IsOdd());
    thrust::stable_partition(device.begin(), device.end(), IsOdd());
    auto middle = std::stable_partition(host.begin(), host.end(), IsOdd());
    CHECK(fetched(odd.begin(), last) == Host(host.begin(), middle));
    CHECK(fetched(device) == host);
}

static void check_sorts(Host host) {
    Device device = host, order(host.size());
    Host expected(host.size());
    thrust::sequence(order.begin(), order.end());
    thrust::stable_sort_by_key(device.begin(), device.end(), order.begin());
    std::iota(expected.begin(), expected.end(), 0);
    std::stable_sort(expected.begin(), expected.end(), [&](int a, int b) { return host[a] < host[b]; });
    CHECK(fetched(order) == expected);

    device = host;
    int *raw = thrust::raw_pointer_cast(device.data());
    thrust::stable_sort(thrust::device, raw, raw + host.size(), ByLastDigit());
    std::stable_sort(host.begin(), host.end(), ByLastDigit());
    CHECK(fetched(device) == host);
}

static void check_sorted_ranges(Host host) {
    std::sort(host.begin(), host.end());
    Device device = host, keys(host.size()), counts(host.size()), twice(2 * host.size());
    Host expected(2 * host.size()), runs;
    thrust::merge(device.begin(), device.end(), device.begin(), device.end(), twice.begin());
    std::merge(host.begin(), host.end(), host.begin(), host.end(), expected.begin());
    CHECK(fetched(twice) == expected);
    CHECK(thrust::lower_bound(device.begin(), device.end(), 77) - device.begin() ==
          std::lower_bound(host.begin(), host.end(), 77) - host.begin());

    auto ends = thrust::reduce_by_key(device.begin(), device.end(), thrust::make_constant_iterator(1), keys.begin(),
                                      counts.begin());
    for (auto at = host.begin(); at != host.end(); at += runs.back())
        runs.push_back(std::upper_bound(at, host.end(), *at) - at);
    CHECK(fetched(counts.begin(), ends.second) == runs);
    host.erase(std::unique(host.begin(), host.end()), host.end());
    CHECK(fetched(keys.begin(), ends.first) == host);
    CHECK(fetched(device.begin(), thrust::unique(device.begin(), device.end())) == host);
}

int main() {
    Host values(100003);
    for (size_t i = 0; i < values.size(); i++)
        values[i] = (int)(i * i % 10007) - 5000;
    check_sums(values);
    check_selections(values);
    check_sorts(values);
    check_sorted_ranges(values);
    return verdict();
}
