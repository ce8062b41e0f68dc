#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

namespace tuowei2::core {

template <class Key, class Value, class... Rest>
using FlatMap = boost::unordered_flat_map<Key, Value, Rest...>;

}  // namespace tuowei2::core
