// tfjs-node includes the string functions by this path.

#include "tensorflow/c/tf_tstring.h"
