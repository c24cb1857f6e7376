// Stands in for two virtual functions of one of PyTorch's allocators (c10::Allocator), and
// for NumPy's allocator.
//
// It is C, and not a callback into Python, since PyTorch allocates and frees on threads that must
// never wait for the GIL, and throws C++ exceptions through here. It includes none of PyTorch's
// headers, so that it compiles in an instant. `attach` first checks what it assumes of them.

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CPU };  // c10::DeviceType
enum { MOST_ARRAYS_ALIKE = 512 };

typedef void (*Deleter)(void*);

typedef struct {  // c10::DataPtr
  void* data;
  Deleter deleter;
  void* context;
  int8_t device_type, device_index;
} DataPtr;

typedef struct {  // The start of c10::Allocator's table of virtual functions.
  void* destructors[2];
  DataPtr (*allocate)(void* self, size_t nbytes);
  void* is_simple_data_ptr;
  Deleter (*raw_deleter)(void* self);
} Table;

// Python puts each address that it lends into a slot. Freeing it empties the slot.
void* slots[SLOTS];

static size_t sizes[SLOTS];  // Of NumPy's loans.
static __thread size_t arrays_by_order[64];
static DataPtr (*own_allocate)(void*, size_t);
static Deleter own_deleter;
static __thread void* (*lend)(size_t);

// Or null. What the lender allocates for itself is no loan.
static void* borrow(size_t nbytes) {
  void* (*const lender)(size_t) = lend;
  if (!lender || !nbytes) return NULL;
  lend = NULL;
  void* address = lender(nbytes);
  lend = lender;
  return address;
}

static int slot_of(void* address) {
  for (int slot = 0; address && slot < SLOTS; ++slot)
    if (__atomic_load_n(&slots[slot], __ATOMIC_RELAXED) == address) return slot;
  return -1;
}

// Returns whether it was a loan.
static int give_back(void* address) {
  const int slot = slot_of(address);
  if (slot >= 0) __atomic_store_n(&slots[slot], NULL, __ATOMIC_RELEASE);
  return slot >= 0;
}

static void release(void* address) {
  if (!give_back(address)) own_deleter(address);
}

static DataPtr allocate(void* self, size_t nbytes) {
  void* address = borrow(nbytes);
  if (!address) return own_allocate(self, nbytes);
  DataPtr made = own_allocate(self, 0);  // It has the device, and owns nothing.
  made.data = made.context = address;
  made.deleter = release;
  return made;
}

// On the CPU, oneDNN keeps only an address, and later frees it with this. The GPU's libraries have
// another way, and CUDA graphs require this to be the deleter of PyTorch's own blocks.
static Deleter raw_deleter(void* self) { return release; }

// A loan costs as much as a hundred of NumPy's small steps, so a long loop's later arrays of each
// order of size get none. Its result is mostly of another.
static void* numpy_malloc(void* context, size_t nbytes) {
  const int order = __builtin_clzll(nbytes | 1);
  void* address = arrays_by_order[order]++ < MOST_ARRAYS_ALIKE ? borrow(nbytes) : NULL;
  if (!address) return malloc(nbytes);
  sizes[slot_of(address)] = nbytes;
  return address;
}

static void* numpy_calloc(void* context, size_t count, size_t size) {
  void* address = numpy_malloc(context, count * size);
  return address ? memset(address, 0, count * size) : NULL;
}

static void* numpy_realloc(void* context, void* old, size_t nbytes) {
  const int slot = slot_of(old);
  if (slot < 0) return realloc(old, nbytes);
  void* address = numpy_malloc(context, nbytes);
  if (!address) return NULL;
  memcpy(address, old, nbytes < sizes[slot] ? nbytes : sizes[slot]);
  give_back(old);
  return address;
}

static void numpy_free(void* context, void* address, size_t nbytes) {
  if (!give_back(address)) free(address);
}

struct {  // PyDataMem_Handler
  char name[127];
  uint8_t version;
  void *context, *malloc, *calloc, *realloc, *free;
} numpy_handler = {"hipclaim", 1, NULL, numpy_malloc, numpy_calloc, numpy_realloc, numpy_free};

// Null gives this thread PyTorch's own memory again.
void lend_with(void* (*function)(size_t)) {
  lend = function;
  memset(arrays_by_order, 0, sizeof arrays_by_order);
}

// Returns whether it worked. It is never undone, since a loan may be freed at any time.
int attach(Table** allocator, int device_type) {
  Table* table = *allocator;
  const DataPtr sample = table->allocate(allocator, 64);
  if (!sample.data || sample.context != sample.data || sample.device_type != device_type) return 0;
  sample.deleter(sample.context);
  if (table->raw_deleter(allocator) != sample.deleter) return 0;

  const uintptr_t page = (uintptr_t)table & -(uintptr_t)sysconf(_SC_PAGESIZE);
  if (mprotect((void*)page, (uintptr_t)(table + 1) - page, PROT_READ | PROT_WRITE)) return 0;
  own_allocate = table->allocate;
  own_deleter = sample.deleter;
  table->allocate = allocate;
  if (device_type == CPU) table->raw_deleter = raw_deleter;
  return 1;
}
