// Turns plain structs into bytes and back, for journal records and the attach socket. Fields go in order with
// no padding: numbers little-endian at their own width, a 32-bit count before a string or a list, and one
// byte before an optional (present or not) or a variant (its index). The order of fields is therefore the
// format.
#pragma once

#include <bit>
#include <boost/pfr/core.hpp>
#include <cstring>
#include <optional>
#include <string>
#include <variant>

#include "model/types.hpp"
#include "tuowei2/error.hpp"

namespace tuowei2::codec {

static_assert(std::endian::native == std::endian::little);

template <class T, template <class...> class Template>
inline constexpr bool kIsA = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

/// Stored as its own bytes: every bit pattern is a value, and none is padding.
template <class T>
concept Plain = (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) || std::is_enum_v<T> ||
                std::is_same_v<T, Duration> || std::is_same_v<T, WallTime> || requires { T::kPlainBytes; };

template <class T>
concept List = std::is_same_v<T, std::string> || kIsA<T, std::vector>;

inline void append(ByteBuffer& out, const void* data, std::size_t size) {
  if (size == 0) return;
  out.resize(out.size() + size);
  std::memcpy(out.data() + out.size() - size, data, size);
}

template <class T>
void write(ByteBuffer& out, const T& value) {
  if constexpr (Plain<T> || std::is_same_v<T, bool>) {
    append(out, &value, sizeof value);
  } else if constexpr (List<T>) {
    write(out, static_cast<std::uint32_t>(value.size()));
    if constexpr (Plain<typename T::value_type>) {
      append(out, value.data(), value.size() * sizeof(typename T::value_type));
    } else {
      for (const auto& item : value) write(out, item);
    }
  } else if constexpr (kIsA<T, std::optional>) {
    write(out, value.has_value());
    if (value) write(out, *value);
  } else if constexpr (kIsA<T, std::variant>) {
    write(out, static_cast<std::uint8_t>(value.index()));
    std::visit([&](const auto& held) { write(out, held); }, value);
  } else if constexpr (!std::is_empty_v<T>) {
    boost::pfr::for_each_field(value, [&](const auto& field) { write(out, field); });
  }
}

[[noreturn]] inline void malformed() { throw Error{TUOWEI2_DAMAGED, "a record is cut short or malformed"}; }

inline void take(ByteView& in, void* to, std::size_t size) {
  if (size > in.size()) malformed();
  if (size != 0) std::memcpy(to, in.data(), size);
  in = in.subspan(size);
}

/// Takes one value off the front of `in`. Safe on any bytes: throws Error if they are not such a value.
template <class T>
T read(ByteView& in);

template <class Variant, std::size_t kIndex = 0>
Variant read_alternative(ByteView& in, std::size_t index) {
  if constexpr (kIndex == std::variant_size_v<Variant>) {
    malformed();
  } else {
    if (index != kIndex) return read_alternative<Variant, kIndex + 1>(in, index);
    return Variant{std::in_place_index<kIndex>, read<std::variant_alternative_t<kIndex, Variant>>(in)};
  }
}

template <class T>
T read_list(ByteView& in) {
  using Item = typename T::value_type;
  const std::size_t count = read<std::uint32_t>(in);
  T list;
  if constexpr (Plain<Item>) {
    if (count > in.size() / sizeof(Item)) malformed();
    list.resize(count);
    take(in, list.data(), count * sizeof(Item));
  } else {
    while (list.size() < count) list.push_back(read<Item>(in));
  }
  return list;
}

template <class T>
T read(ByteView& in) {
  if constexpr (std::is_same_v<T, bool>) {
    return read<std::uint8_t>(in) != 0;
  } else if constexpr (List<T>) {
    return read_list<T>(in);
  } else if constexpr (kIsA<T, std::optional>) {
    return read<bool>(in) ? T{read<typename T::value_type>(in)} : T{};
  } else if constexpr (kIsA<T, std::variant>) {
    return read_alternative<T>(in, read<std::uint8_t>(in));
  } else {
    T value{};
    if constexpr (Plain<T>) {
      take(in, &value, sizeof value);
    } else if constexpr (!std::is_empty_v<T>) {
      boost::pfr::for_each_field(value, [&]<class Field>(Field& field) { field = read<Field>(in); });
    }
    return value;
  }
}

}  // namespace tuowei2::codec
