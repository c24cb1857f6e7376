// Reads of shared memory that the block has not written.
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

// In place of `continue_block`, for a block that has paused at such a read.
Pause continue_with_unwritten();

// Before a write to global memory, while `keeps_journal`.
void journal_write(void* bytes, size_t size);

// For an effect outside memory, such as printing. False if the block has had that effect already.
bool journal_output(const void* bytes, size_t size);

// Comes after every so many accesses, and ends a second run that takes far longer than the first.
void journal_work();

bool is_second_run();

// After a stray access: says in the report if its address may have come from such a read.
void note_unwritten_read();

}  // namespace hipclaim
