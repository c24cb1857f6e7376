// Atomic operations. One thread runs at a time, so plain arithmetic will do, unseen by the checks.
#pragma once

#define HIPCLAIM_ATOMIC(name, stored)                              \
  template <class T>                                               \
  HIPCLAIM_UNCHECKED T name(T* address, hipclaim::Same<T> value) { \
    hipclaim_atomic(address, sizeof(T));                           \
    const T old = *address;                                        \
    *address = stored;                                             \
    return old;                                                    \
  }
#define HIPCLAIM_SCOPED_ATOMIC(name, stored) \
  HIPCLAIM_ATOMIC(name, stored)              \
  HIPCLAIM_ATOMIC(name##_block, stored)      \
  HIPCLAIM_ATOMIC(name##_system, stored)

HIPCLAIM_SCOPED_ATOMIC(atomicAdd, old + value)
HIPCLAIM_SCOPED_ATOMIC(atomicSub, old - value)
HIPCLAIM_SCOPED_ATOMIC(atomicExch, value)
HIPCLAIM_SCOPED_ATOMIC(atomicMin, value < old ? value : old)
HIPCLAIM_SCOPED_ATOMIC(atomicMax, value > old ? value : old)
HIPCLAIM_SCOPED_ATOMIC(atomicAnd, old bitand value)
HIPCLAIM_SCOPED_ATOMIC(atomicOr, old | value)
HIPCLAIM_SCOPED_ATOMIC(atomicXor, old ^ value)
HIPCLAIM_SCOPED_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
HIPCLAIM_SCOPED_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
HIPCLAIM_ATOMIC(atomicAddNoRet, old + value)
HIPCLAIM_ATOMIC(safeAtomicAdd, old + value)
HIPCLAIM_ATOMIC(unsafeAtomicAdd, old + value)
HIPCLAIM_ATOMIC(safeAtomicMin, value < old ? value : old)
HIPCLAIM_ATOMIC(unsafeAtomicMin, value < old ? value : old)
HIPCLAIM_ATOMIC(safeAtomicMax, value > old ? value : old)
HIPCLAIM_ATOMIC(unsafeAtomicMax, value > old ? value : old)

#define HIPCLAIM_CAS(name)                                                                     \
  template <class T>                                                                           \
  HIPCLAIM_UNCHECKED T name(T* address, hipclaim::Same<T> expected, hipclaim::Same<T> value) { \
    hipclaim_atomic(address, sizeof(T));                                                       \
    const T old = *address;                                                                    \
    if (__builtin_memcmp(&old, &expected, sizeof(T)) == 0) *address = value;                   \
    return old;                                                                                \
  }
HIPCLAIM_CAS(atomicCAS)
HIPCLAIM_CAS(atomicCAS_block)
HIPCLAIM_CAS(atomicCAS_system)

namespace hipclaim {

template <class T>
HIPCLAIM_UNCHECKED T atomic_load(const T* address) {
  hipclaim_atomic_load(address, sizeof(T));
  return *address;
}

template <class T>
bool compare_exchange(T* address, T* expected, Same<T> value) {
  const T wanted = *expected;
  *expected = atomicCAS(address, wanted, value);
  return memcmp(expected, &wanted, sizeof(T)) == 0;
}

}  // namespace hipclaim

#ifndef __HIP_MEMORY_SCOPE_AGENT
#define __HIP_MEMORY_SCOPE_SINGLETHREAD 1
#define __HIP_MEMORY_SCOPE_WAVEFRONT 2
#define __HIP_MEMORY_SCOPE_WORKGROUP 3
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5
#endif

#define __hip_atomic_load(address, ...) ::hipclaim::atomic_load(address)
#define __hip_atomic_store(address, value, ...) ((void)::atomicExch(address, value))
#define __hip_atomic_exchange(address, value, ...) ::atomicExch(address, value)
#define __hip_atomic_fetch_add(address, value, ...) ::atomicAdd(address, value)
#define __hip_atomic_fetch_sub(address, value, ...) ::atomicSub(address, value)
#define __hip_atomic_fetch_and(address, value, ...) ::atomicAnd(address, value)
#define __hip_atomic_fetch_or(address, value, ...) ::atomicOr(address, value)
#define __hip_atomic_fetch_xor(address, value, ...) ::atomicXor(address, value)
#define __hip_atomic_fetch_min(address, value, ...) ::atomicMin(address, value)
#define __hip_atomic_fetch_max(address, value, ...) ::atomicMax(address, value)
#define __hip_atomic_compare_exchange_strong(address, expected, value, ...) \
  ::hipclaim::compare_exchange(address, expected, value)
#define __hip_atomic_compare_exchange_weak __hip_atomic_compare_exchange_strong
