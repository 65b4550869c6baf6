#include "native/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "ops/list.h"

namespace weir::python {
namespace {

/// Copying a smaller result is quicker than handing its memory over.
constexpr size_t kLargestCopy = 4096;

nb::object checked(void* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(result));
}

PyArrayObject* as_array(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

int bfloat16_type_number() {
  static int number = 0;  // Guarded by the GIL, which an import may release: a guarded static could deadlock.
  if (number == 0) {
    const nb::object type = nb::module_::import_("ml_dtypes").attr("bfloat16");
    const nb::object descriptor = checked(PyArray_DescrFromTypeObject(type.ptr()));
    number = reinterpret_cast<PyArray_Descr*>(descriptor.ptr())->type_num;
  }
  return number;
}

/// Returns a new reference.
PyArray_Descr* descriptor_of(DType dtype) {
  // In the order of `DType`, from `Bool` to `String`.
  constexpr auto kTypeNumbers = std::to_array<int>(
      {NPY_BOOL, NPY_INT8, NPY_INT16, NPY_INT32, NPY_INT64, NPY_UINT8, NPY_UINT16, NPY_UINT32, NPY_UINT64,
       NPY_HALF, NPY_NOTYPE, NPY_FLOAT, NPY_DOUBLE, NPY_CFLOAT, NPY_CDOUBLE, NPY_OBJECT});
  if (dtype < DType::Bool || dtype > DType::String) unsupported("a NumPy array of type {}", dtype);
  if (dtype == DType::BFloat16) return PyArray_DescrFromType(bfloat16_type_number());
  return PyArray_DescrFromType(kTypeNumbers[static_cast<size_t>(dtype) - static_cast<size_t>(DType::Bool)]);
}

DType dtype_of(PyArrayObject* array) {
  // clang-format off
  switch (PyArray_TYPE(array)) {
    case NPY_BOOL: return DType::Bool;
    case NPY_BYTE: return DType::Int8;
    case NPY_SHORT: return DType::Int16;
    case NPY_INT: return DType::Int32;
    case NPY_LONG: return sizeof(npy_long) == 8 ? DType::Int64 : DType::Int32;
    case NPY_LONGLONG: return DType::Int64;
    case NPY_UBYTE: return DType::UInt8;
    case NPY_USHORT: return DType::UInt16;
    case NPY_UINT: return DType::UInt32;
    case NPY_ULONG: return sizeof(npy_ulong) == 8 ? DType::UInt64 : DType::UInt32;
    case NPY_ULONGLONG: return DType::UInt64;
    case NPY_HALF: return DType::Float16;
    case NPY_FLOAT: return DType::Float32;
    case NPY_DOUBLE: return DType::Float64;
    case NPY_CFLOAT: return DType::Complex64;
    case NPY_CDOUBLE: return DType::Complex128;
    case NPY_OBJECT: case NPY_STRING: case NPY_UNICODE: case NPY_VSTRING: return DType::String;
    default: break;
  }
  // clang-format on
  if (PyArray_ISUSERDEF(array) && PyArray_TYPE(array) == bfloat16_type_number()) return DType::BFloat16;
  const nb::handle descriptor(reinterpret_cast<PyObject*>(PyArray_DESCR(array)));
  unsupported("NumPy's element type {}", nb::str(descriptor).c_str());
}

Dims shape_of(PyArrayObject* array) {
  Dims shape;
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) shape.push_back(PyArray_DIM(array, axis));
  return shape;
}

/// Takes over `descriptor`. Without one, NumPy chooses the type.
nb::object array_from(nb::handle value, PyArray_Descr* descriptor, int requirements = 0) {
  PyObject* array = PyArray_FromAny(value.ptr(), descriptor, 0, 0, requirements, nullptr);
  if (array != nullptr) return nb::steal(array);
  const nb::python_error error;
  if (error.matches(PyExc_ValueError) || error.matches(PyExc_TypeError) ||
      error.matches(PyExc_OverflowError)) {
    fail("{}", nb::str(error.value()).c_str());
  }
  throw nb::python_error(error);
}

std::string bytes_of(nb::handle element) {
  if (PyUnicode_Check(element.ptr())) return bytes_of(checked(PyUnicode_AsUTF8String(element.ptr())));
  if (!PyBytes_Check(element.ptr())) fail("expected bytes or str, not {}", nb::inst_name(element).c_str());
  return {PyBytes_AS_STRING(element.ptr()), static_cast<size_t>(PyBytes_GET_SIZE(element.ptr()))};
}

Tensor strings_from(nb::handle value) {
  const nb::object array = array_from(value, descriptor_of(DType::String), NPY_ARRAY_CARRAY_RO);
  const std::span elements(static_cast<PyObject**>(PyArray_DATA(as_array(array))),
                           PyArray_SIZE(as_array(array)));
  std::vector<std::string> strings;
  for (PyObject* element : elements) strings.push_back(bytes_of(element == nullptr ? Py_None : element));
  return Tensor::from_strings(shape_of(as_array(array)), strings);
}

/// A number converts to any kind that is at least as general as its own.
int generality(DType dtype) {
  if (dtype == DType::Bool) return 0;
  if (is_integer(dtype)) return 1;
  if (is_float(dtype)) return 2;
  return is_complex(dtype) ? 3 : 4;
}

nb::object numbers_from(nb::handle value, DType wanted) {
  if (PyLong_CheckExact(value.ptr()) && wanted != DType::Bool)
    return array_from(value, descriptor_of(wanted));
  nb::object natural = array_from(value, nullptr);
  const DType dtype = dtype_of(as_array(natural));
  if (dtype == wanted) return natural;
  if (PyArray_SIZE(as_array(natural)) > 0 && generality(dtype) > generality(wanted)) {
    fail("cannot convert this {} to {}", nb::inst_name(value).c_str(), wanted);
  }
  // Only from Python's own integers does NumPy refuse a value that does not fit.
  if (is_integer(wanted) && PyArray_SIZE(as_array(natural)) > 0) natural = natural.attr("tolist")();
  return array_from(natural, descriptor_of(wanted), NPY_ARRAY_FORCECAST);
}

bool is_sequence(nb::handle value) { return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()); }

bool has_whole_strides(PyArrayObject* array) {
  return std::all_of(PyArray_STRIDES(array), PyArray_STRIDES(array) + PyArray_NDIM(array),
                     [&](npy_intp stride) { return stride % PyArray_ITEMSIZE(array) == 0; });
}

nb::object new_array(const Tensor& like, void* data) {
  std::array<npy_intp, kMaxRank> shape{};
  std::ranges::copy(like.shape(), shape.begin());
  return checked(PyArray_NewFromDescr(&PyArray_Type, descriptor_of(like.dtype()), like.rank(), shape.data(),
                                      nullptr, data, data == nullptr ? 0 : NPY_ARRAY_CARRAY, nullptr));
}

nb::object strings_to_python(const Tensor& tensor) {
  nb::object array = new_array(tensor, nullptr);
  auto** element = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
  for (const std::string_view string : tensor.values<std::string_view>()) {
    Py_XSETREF(*element, nb::bytes(string.data(), string.size()).release().ptr());
    ++element;
  }
  return array;
}

nb::list list_to_python(const TensorList& list) {
  nb::list items;
  for (const Tensor& item : list.items) {
    const bool reads_as_zeros = !item && list.element_shape.is_static();
    items.append(to_python(reads_as_zeros ? Tensor::zeros(list.dtype, list.element_shape.dims()) : item));
  }
  return items;
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

Tensor Borrower::tensor_from(nb::handle value, DType wanted) {
  if (PyArray_Check(value.ptr())) return borrow(nb::borrow(value));
  check(!value.is_none(), "expected an array, not None");
  if (wanted == DType::List && is_sequence(value)) return list_from(value);
  if (wanted == DType::String) return strings_from(value);
  const bool is_plain = is_sequence(value) || PyArray_IsAnyScalar(value.ptr());
  return borrow(is_plain && is_numeric(wanted) ? numbers_from(value, wanted) : array_from(value, nullptr));
}

Tensor Borrower::borrow(nb::object object) {
  PyArrayObject* array = as_array(object);
  const DType dtype = dtype_of(array);
  if (dtype == DType::String) return strings_from(object);
  const bool is_dense = PyArray_IS_C_CONTIGUOUS(array);
  if (!PyArray_ISBEHAVED_RO(array) || (!is_dense && !has_whole_strides(array))) {
    return borrow(array_from(object, descriptor_of(dtype), NPY_ARRAY_CARRAY_RO));
  }
  arrays_.push_back(std::move(object));
  Tensor tensor = Tensor::wrap(dtype, shape_of(array), PyArray_DATA(array));
  if (is_dense) return tensor;
  Dims strides = tensor.shape();
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    strides[axis] = PyArray_STRIDE(array, axis) / PyArray_ITEMSIZE(array);
  }
  return tensor.view(tensor.shape(), strides);
}

Tensor Borrower::list_from(nb::handle items) {
  TensorList list;
  for (const nb::handle item : items) {
    // A list is shared, never copied, by whatever keeps it, so its items cannot be borrowed.
    const Tensor& tensor = list.items.emplace_back(tensor_from(item, DType::Unknown).clone());
    list.dtype = list.items.front().dtype();
    check(tensor.dtype() == list.dtype, "the list holds both {} and {}", list.dtype, tensor.dtype());
  }
  return std::move(list).into_tensor();
}

nb::object to_python(Tensor tensor) {
  if (!tensor) return nb::none();
  if (tensor.dtype() == DType::List) return list_to_python(*tensor.data<TensorList>());
  if (!tensor.is_dense()) tensor = tensor.clone();
  if (tensor.dtype() == DType::String) return strings_to_python(tensor);
  if (tensor.byte_size() <= kLargestCopy || !tensor.is_unique()) {
    nb::object array = new_array(tensor, nullptr);
    if (tensor.size() > 0) std::memcpy(PyArray_DATA(as_array(array)), tensor.data(), tensor.byte_size());
    return array;
  }
  nb::object array = new_array(tensor, tensor.data());
  nb::capsule owner(new Tensor(std::move(tensor)),
                    [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
  return array;
}

}  // namespace weir::python
