// How an operation is defined. Its name is that of its intrinsic, without `llvm.amdgcn.` or the
// types at the end, and with underscores for dots; or that of a function of the
// device libraries, without the leading underscores. Defining one is all it takes to support it.
#pragma once

#include <string.h>

#include "ir/hooks.hpp"
#include "scheduler/block.hpp"

namespace hipclaim {

struct Type {
  char kind;  // Of its elements: 'i'nteger, 'f'loat, 'b'float or 'p'ointer.
  uint8_t element_bytes;
  uint16_t bytes;

  int count() const { return bytes / element_bytes; }
};

struct Signature {
  const Type* types;  // The result's, then the operands'.
  int operand_count;
};

// A result or an operand.
class Value {
 public:
  Value(char* bytes, Type type) : bytes_(bytes), type_(type) {}

  const Type& type() const { return type_; }
  char* bytes() const { return bytes_; }

  template <class T = uint32_t>
  T& as(int element = 0) const {
    return reinterpret_cast<T*>(bytes_)[element];
  }

  bool is_true() const { return as<char>() & 1; }
  void clear() const { memset(bytes_, 0, type_.bytes); }

  // A size that is known here spares a call, and every slot has room for it.
  void set(const Value& other) const {
    type_.bytes <= 4 ? memcpy(bytes_, other.bytes_, 4) : memcpy(bytes_, other.bytes_, type_.bytes);
  }

  // For an operation on integers of any width up to 64.
  uint64_t natural() const { return as<uint64_t>() << spare_bits() >> spare_bits(); }
  int64_t with_sign() const { return int64_t(as<uint64_t>() << spare_bits()) >> spare_bits(); }

  // For an operation on halves, floats and doubles alike.
  double real(int element = 0) const {
    if (type_.element_bytes == 2) return as<_Float16>(element);
    return type_.element_bytes == 4 ? as<float>(element) : as<double>(element);
  }

  void set_real(double value, int element = 0) const {
    if (type_.element_bytes == 2) as<_Float16>(element) = value;
    if (type_.element_bytes == 4) as<float>(element) = value;
    if (type_.element_bytes == 8) as<double>(element) = value;
  }

 private:
  int spare_bits() const { return 64 - 8 * type_.bytes; }

  char* bytes_;
  Type type_;
};

// One lane's use of an operation. rewrite/operations.py lays it out.
class Call {
 public:
  const Site* site() const { return site_; }

  // It starts as zero.
  Value result() { return slot(0); }

  Value operator[](int operand) {
    if (operand >= signature_->operand_count) refuse("this form of the instruction");
    return slot(operand + 1);
  }

  [[noreturn]] void refuse(const char* what) const { hipclaim_unsupported(what, site_); }

  // Checks an access to memory, and returns where its bytes are.
  void* memory(uintptr_t address, size_t size, Access access) const {
    return hipclaim_access(address, size, 1, site_, access);
  }

 private:
  static constexpr size_t slot_bytes = 128;

  Value slot(int at) {
    return {reinterpret_cast<char*>(this + 1) + at * slot_bytes, signature_->types[at]};
  }

  const Site* site_;
  const Signature* signature_;
};

// The lanes that execute an operation together. A range-for gives the numbers of the active ones.
class Wave {
 public:
  explicit Wave(Group group) : group_(group) {}

  int size() const { return launch.wave_size; }
  uint64_t active() const { return group_.active; }
  bool is_active(int lane) const { return lane >= 0 && lane < size() && active() >> lane & 1; }
  bool is_whole() const { return __builtin_popcountll(active()) == size(); }
  // The last wave of a block may have lanes with no thread.
  bool has_thread(int lane) const {
    return lane < size() && group_.lanes + lane < threads + block.thread_count;
  }

  // Only for an active lane.
  Call& operator[](int lane) const { return *static_cast<Call*>(group_.lanes[lane].wave.operands); }
  Call& first() const { return (*this)[*begin()]; }

  struct Iterator {
    uint64_t rest;
    int operator*() const { return __builtin_ctzll(rest); }
    void operator++() { rest &= rest - 1; }
    bool operator!=(Iterator other) const { return rest != other.rest; }
  };

  Iterator begin() const { return {active()}; }
  Iterator end() const { return {0}; }

 private:
  Group group_;
};

inline int own_lane() { return block.thread & (launch.wave_size - 1); }

}  // namespace hipclaim

#define HIPCLAIM_OPERATION(kind, name) \
  HIPCLAIM_API void hipclaim_op_##kind##_##name([[maybe_unused]] hipclaim::Call& call)

// Each lane runs these for itself, with `call`. One that reads or writes memory must say so.
#define LANE_OPERATION(name) HIPCLAIM_OPERATION(lane, name)
#define LOAD_OPERATION(name) HIPCLAIM_OPERATION(load, name)
#define STORE_OPERATION(name) HIPCLAIM_OPERATION(store, name)
#define BARRIER_OPERATION(name) HIPCLAIM_OPERATION(barrier, name)

// So does this, but it starts with `hipclaim_in_wave`, and may then touch any memory.
#define EXCHANGE_OPERATION(name) HIPCLAIM_OPERATION(exchange, name)

// This runs once, with `wave`, when every lane that takes part has arrived.
#define WAVE_OPERATION(name)                                         \
  static void in_wave_##name(hipclaim::Wave wave);                   \
  HIPCLAIM_API void hipclaim_op_wave_##name(hipclaim::Group group) { \
    in_wave_##name(hipclaim::Wave(group));                           \
  }                                                                  \
  static void in_wave_##name(hipclaim::Wave wave)
