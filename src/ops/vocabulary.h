#pragma once

// The common core ops, for lowerings. Rarer families have headers of their own.
#include "base/check.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/products.h"
#include "ops/reduction.h"
