#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "weir/export.h"

namespace weir {

inline constexpr int kMaxRank = 12;
/// A dimension whose size is not known.
inline constexpr int64_t kUnknownDim = -1;

/// One integer for each axis: sizes, strides or a permutation. Never allocates.
class WEIR_API Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const int64_t> values) {
    for (const int64_t value : values) push_back(value);
  }
  static Dims filled(int count, int64_t value);
  /// 0, 1, ..., count - 1.
  static Dims iota(int count);

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t& operator[](int64_t axis) { return values_[axis]; }
  int64_t operator[](int64_t axis) const { return values_[axis]; }
  int64_t& back() { return values_[size_ - 1]; }
  int64_t back() const { return values_[size_ - 1]; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return values_.data() + size_; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return values_.data() + size_; }

  void push_back(int64_t value) {
    if (size_ == kMaxRank) refuse_rank();
    values_[size_++] = value;
  }
  void pop_back() { --size_; }
  void insert(int axis, int64_t value);
  void erase(int axis);
  void append(const Dims& more);

  /// The entries from `first` up to, not including, `last`.
  Dims sub(int first, int last) const;
  /// Entry `i` of the result is entry `axes[i]` of this.
  Dims pick(const Dims& axes) const;
  bool contains(int64_t value) const;
  /// The element count of this shape, or `kUnknownDim` if a dimension is unknown. Throws on overflow.
  int64_t product() const;

  friend bool operator==(const Dims& a, const Dims& b) {
    if (a.size_ != b.size_) return false;
    for (int axis = 0; axis < a.size_; ++axis) {
      if (a[axis] != b[axis]) return false;
    }
    return true;
  }

 private:
  [[noreturn]] static void refuse_rank();

  std::array<int64_t, kMaxRank> values_{};
  int size_ = 0;
};

/// What is known of a shape: perhaps its rank, and then perhaps each dimension.
class WEIR_API Shape {
 public:
  /// Of unknown rank.
  Shape() = default;
  Shape(const Dims& dims) : dims_(dims), has_rank_(true) {}  // NOLINT(google-explicit-constructor)
  static Shape scalar() { return Dims{}; }
  static Shape of_rank(int rank) { return Dims::filled(rank, kUnknownDim); }

  bool has_rank() const { return has_rank_; }
  /// Empty if the rank is unknown.
  const Dims& dims() const { return dims_; }
  int rank() const { return dims_.size(); }
  int64_t operator[](int64_t axis) const { return dims_[axis]; }
  bool is_static() const { return has_rank_ && !dims_.contains(kUnknownDim); }

  /// Whether some tensor could have both shapes.
  bool is_compatible_with(const Shape& other) const;
  /// What is known if both hold. They must be compatible.
  Shape refined_by(const Shape& other) const;
  /// What is known if either holds.
  Shape widened_by(const Shape& other) const;

  friend bool operator==(const Shape&, const Shape&) = default;

 private:
  Dims dims_;
  bool has_rank_ = false;
};

/// "[1,-1,3]"
WEIR_API std::string to_string(const Dims& dims);
/// "[1,?,3]", or "[...]" for an unknown rank.
WEIR_API std::string to_string(const Shape& shape);

}  // namespace weir
