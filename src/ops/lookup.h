#pragma once

#include "ops/builder.h"

/// Hash tables are values of type `Object`: a change gives a new table, in place if nothing else needs the
/// old one. Keys are integers, floats or strings. Each maps to a tensor, of one type and shape for all.
namespace weir::ops {

struct TableType {
  DType key_dtype = DType::Unknown;
  DType value_dtype = DType::Unknown;
  Dims value_shape;
};

/// With `awaits_contents`, looking in the table is an error until something has been inserted.
Tensor empty_table(const TableType& type, bool awaits_contents = false);
TableType table_type(const Tensor& table);
/// Whether two tables of one type have the same entries, and both or neither await contents.
bool same_table(const Tensor& a, const Tensor& b);

/// The table of the vector `keys` and the rows of `values`. Of equal keys the last counts.
Expr table_of(Expr keys, Expr values);

/// The value of each key, or where there is none `fallback`, which broadcasts to the result.
/// `value_shape` is that of the table's values.
Expr table_find(Expr table, Expr keys, Expr fallback, const Dims& value_shape = {});
/// Unless `overwrites`, giving a key a second, different value is an error.
Expr table_insert(Expr table, Expr keys, Expr values, bool overwrites = true);
Expr table_remove(Expr table, Expr keys);
/// An int64 scalar.
Expr table_size(Expr table);
/// The vector of keys, then their values.
Exprs table_export(Expr table, const TableType& type);

}  // namespace weir::ops
