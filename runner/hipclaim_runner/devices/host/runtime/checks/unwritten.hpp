// Reads of shared memory that the block has not written, or that another wave has only just.
//
// Many correct kernels make them and drop the values. So from its first such read the block is run
// to its end, then taken back and run again with other values there. If it ever does anything else
// to global memory, it uses them.
#pragma once

#include "races.hpp"

namespace hipclaim {

extern bool keeps_journal;

void begin_unwritten();
void note_unwritten(const WordAccess& taken);

// For a read that races with the cell's write. True if this run must find poison there.
bool note_racing_read(const WordAccess& taken);

constexpr size_t most_replaced_bytes = 64;

// The thread's own copy of what it reads, with poison in the bytes that `replaced` has bits for.
void* with_poison(const void* bytes, size_t size, uint64_t replaced);

// Whether a block has been seen to drop what it read in a race between these sites.
bool was_harmless(int32_t read, int32_t write);

// In place of `continue_block`, for a block that has paused at such a read.
Pause continue_with_unwritten();

// Before a write to global memory, while `keeps_journal`.
void journal_write(void* bytes, size_t size);

// For an effect outside memory, such as printing. False if the block has had that effect already.
bool journal_output(const void* bytes, size_t size);

// Comes after every so many accesses, and ends a second run that takes far longer than the first.
void journal_work();

bool is_second_run();

// After another fault: says in the report if it may have come from such a read.
void note_unwritten_read();

}  // namespace hipclaim
