// HIP's own names for the integer types, of which a source for hiprtc makes the standard ones.
#pragma once

namespace __hip_internal {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
}

using __hip_int8_t = int8_t;
using __hip_int16_t = int16_t;
using __hip_int32_t = int32_t;
using __hip_int64_t = int64_t;
using __hip_uint8_t = uint8_t;
using __hip_uint16_t = uint16_t;
using __hip_uint32_t = uint32_t;
using __hip_uint64_t = uint64_t;
