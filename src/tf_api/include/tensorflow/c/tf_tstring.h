// The elements of string tensors, on a little-endian machine.

#ifndef TENSORFLOW_C_TF_TSTRING_H_
#define TENSORFLOW_C_TF_TSTRING_H_

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/tf_tensor.h"

// NOLINTBEGIN: this is C.
#ifdef __cplusplus
extern "C" {
#endif

typedef enum TF_TString_Type {
  TF_TSTR_SMALL = 0,
  TF_TSTR_LARGE = 1,
  TF_TSTR_OFFSET = 2,
  TF_TSTR_VIEW = 3,
} TF_TString_Type;

enum { TF_TString_SmallCapacity = 22 };

// Each form starts with the length times four, plus its TF_TString_Type. All zeros is the empty string.
typedef struct TF_TString {
  union {
    struct {
      uint8_t size;
      char str[TF_TString_SmallCapacity + 1];
    } smll;
    struct {
      size_t size;
      size_t cap;
      char* ptr;
    } large;
    struct {
      uint32_t size;
      uint32_t offset;
      uint32_t count;
    } offset;
    struct {
      size_t size;
      const char* ptr;
    } view;
  } u;
} TF_TString;

static inline TF_TString_Type TF_TString_GetType(const TF_TString* string) {
  return (TF_TString_Type)(string->u.smll.size & 3);
}

static inline void TF_TString_Init(TF_TString* string) { memset(string, 0, sizeof *string); }

// Leaves the string empty.
static inline void TF_TString_Dealloc(TF_TString* string) {
  if (TF_TString_GetType(string) == TF_TSTR_LARGE) free(string->u.large.ptr);
  TF_TString_Init(string);
}

static inline size_t TF_TString_GetSize(const TF_TString* string) {
  if (TF_TString_GetType(string) == TF_TSTR_SMALL) return string->u.smll.size >> 2;
  return (TF_TString_GetType(string) == TF_TSTR_OFFSET ? string->u.offset.size : string->u.large.size) >> 2;
}

static inline size_t TF_TString_GetCapacity(const TF_TString* string) {
  if (TF_TString_GetType(string) == TF_TSTR_SMALL) return TF_TString_SmallCapacity;
  return TF_TString_GetType(string) == TF_TSTR_LARGE ? string->u.large.cap : 0;
}

static inline const char* TF_TString_GetDataPointer(const TF_TString* string) {
  switch (TF_TString_GetType(string)) {
    case TF_TSTR_SMALL:
      return string->u.smll.str;
    case TF_TSTR_LARGE:
      return string->u.large.ptr;
    case TF_TSTR_OFFSET:
      return (const char*)string + string->u.offset.offset;
    default:
      return string->u.view.ptr;
  }
}

// The string is left empty if there is no memory for it.
static inline void TF_TString_Copy(TF_TString* string, const char* bytes, size_t size) {
  TF_TString copy;
  char* place = copy.u.smll.str;
  TF_TString_Init(&copy);
  if (size <= TF_TString_SmallCapacity) {
    copy.u.smll.size = (uint8_t)(size << 2);
  } else if ((place = (char*)calloc(size + 1, 1)) != NULL) {
    copy.u.large.size = size << 2 | TF_TSTR_LARGE;
    copy.u.large.cap = size;
    copy.u.large.ptr = place;
  }
  if (place != NULL && size > 0) memcpy(place, bytes, size);
  TF_TString_Dealloc(string);
  *string = copy;
}

// The bytes must outlive the string.
static inline void TF_TString_AssignView(TF_TString* string, const char* bytes, size_t size) {
  TF_TString_Dealloc(string);
  string->u.view.size = size << 2 | TF_TSTR_VIEW;
  string->u.view.ptr = bytes;
}

TF_CAPI_EXPORT void TF_StringInit(TF_TString* string);
TF_CAPI_EXPORT void TF_StringCopy(TF_TString* string, const char* bytes, size_t size);
TF_CAPI_EXPORT void TF_StringAssignView(TF_TString* string, const char* bytes, size_t size);
TF_CAPI_EXPORT const char* TF_StringGetDataPointer(const TF_TString* string);
TF_CAPI_EXPORT TF_TString_Type TF_StringGetType(const TF_TString* string);
TF_CAPI_EXPORT size_t TF_StringGetSize(const TF_TString* string);
TF_CAPI_EXPORT size_t TF_StringGetCapacity(const TF_TString* string);
TF_CAPI_EXPORT void TF_StringDealloc(TF_TString* string);

#ifdef __cplusplus
}
#endif
// NOLINTEND

#endif
