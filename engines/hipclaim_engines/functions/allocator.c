// Stands in for two virtual functions of one of PyTorch's allocators (c10::Allocator).
//
// It is C, and not a callback into Python, since PyTorch allocates and frees on threads that must
// never wait for the GIL, and throws C++ exceptions through here. It includes none of PyTorch's
// headers, so that it compiles in an instant. `attach` first checks what it assumes of them.

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CPU };  // c10::DeviceType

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

static DataPtr (*own_allocate)(void*, size_t);
static Deleter own_deleter;
static __thread void* (*lend)(size_t);

static void release(void* address) {
  for (int slot = 0; address && slot < SLOTS; ++slot)
    if (__atomic_load_n(&slots[slot], __ATOMIC_RELAXED) == address) {
      __atomic_store_n(&slots[slot], NULL, __ATOMIC_RELEASE);
      return;
    }
  own_deleter(address);
}

static DataPtr allocate(void* self, size_t nbytes) {
  void* address = lend && nbytes ? lend(nbytes) : NULL;
  if (!address) return own_allocate(self, nbytes);
  DataPtr made = own_allocate(self, 0);  // It has the device, and owns nothing.
  made.data = made.context = address;
  made.deleter = release;
  return made;
}

// On the CPU, oneDNN keeps only an address, and later frees it with this. The GPU's libraries have
// another way, and CUDA graphs require this to be the deleter of PyTorch's own blocks.
static Deleter raw_deleter(void* self) { return release; }

// Null gives this thread PyTorch's own memory again.
void lend_with(void* (*function)(size_t)) { lend = function; }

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
