#pragma once

/// Marks what libweir exports. Everything else stays hidden from the host process.
#define WEIR_API __attribute__((visibility("default")))
