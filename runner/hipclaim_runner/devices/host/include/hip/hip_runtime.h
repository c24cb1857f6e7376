// The prelude has all of this, but a source may have defined NDEBUG since.
#pragma once

#include <assert.h>
