#pragma once

#include "weir/convert.h"
#include "weir/error.h"
#include "weir/inspect.h"
#include "weir/model.h"
#include "weir/tensor.h"
#include "weir/train.h"
