// For the tests of the tensor-core kernels, which must be right however their tiles are dealt out.
#pragma once

#include "random_product.cuh"

// A deal that is drawn from all those worth trying, whether or not it is the fastest.
template <typename T>
lathe::hopper::Deal draw_deal(const lathe::Context &context, const lathe::hopper::Tiling &tiling,
                              const lathe::Problem<T> &problem, bool is_transposed) {
    const lathe::hopper::Dealer dealer(context, tiling, is_transposed ? problem.n : problem.m,
                                       is_transposed ? problem.m : problem.n, problem.k, problem.batches);
    std::vector<lathe::hopper::Deal> deals;
    dealer.for_each_deal(HUGE_VAL, [&](const lathe::hopper::Deal &deal) { deals.push_back(deal); });
    return deals[random_int(0, deals.size() - 1)];
}
