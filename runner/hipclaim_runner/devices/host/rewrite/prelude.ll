; The start of every rewritten module: the runtime's hooks (runtime/ir/hooks.cpp), and the little
; that is worth inlining.
target triple = "x86_64-unknown-linux-gnu"

; A frame may be larger than the pages that fault below a thread's stack.
attributes #0 = { nounwind null_pointer_is_valid "probe-stack"="inline-asm" }

@hipclaim_thread = external global ptr
@hipclaim_thread_index = external global [3 x i32]
@hipclaim_block_index = external global [3 x i32]
@hipclaim_implicit_arguments = external global i8
@hipclaim_dispatch_packet = external global i8

; An address, its size and alignment, a site, and the kind of access. They return where the bytes are.
declare ptr @hipclaim_access(ptr, i64, i64, ptr, i32) nounwind
declare ptr @hipclaim_read(ptr, i64, i64, ptr) nounwind
declare ptr @hipclaim_read_word(ptr, ptr) nounwind

declare void @hipclaim_fence(i1 zeroext, ptr) nounwind
declare void @hipclaim_release(i1 zeroext) nounwind
declare void @hipclaim_meet() nounwind
declare void @hipclaim_in_wave(ptr, ptr) nounwind
declare void @hipclaim_check_modifiers(ptr) nounwind
declare void @hipclaim_enter_local(ptr, ptr, i64) nounwind
declare void @hipclaim_leave_locals(ptr) nounwind
declare void @hipclaim_add_module(ptr) nounwind
declare void @hipclaim_remove_module(ptr) nounwind
declare void @hipclaim_unsupported(ptr, ptr) nounwind
declare void @hipclaim_overrun(i64, i64, i64, i32, ptr) cold noreturn nounwind
declare void @hipclaim_bad_division(ptr) cold noreturn nounwind
declare void @hipclaim_unreachable(ptr) cold noreturn nounwind

; For an access whose array is known. Where the index is known too, nothing is left of it.
define internal void @hipclaim.within(ptr %at, i64 %size, ptr %array, i64 %extent, i32 %what,
                                      ptr %site) alwaysinline {
  %address = ptrtoint ptr %at to i64
  %start = ptrtoint ptr %array to i64
  %offset = sub i64 %address, %start
  %room = sub i64 %extent, %size
  %is_past = icmp ugt i64 %offset, %room
  %is_too_large = icmp ugt i64 %size, %extent
  %is_outside = or i1 %is_past, %is_too_large
  %is_any = icmp ne i64 %size, 0
  %strays = and i1 %is_outside, %is_any
  br i1 %strays, label %fault, label %fine
fault:
  call void @hipclaim_overrun(i64 %offset, i64 %size, i64 %extent, i32 %what, ptr %site)
  unreachable
fine:
  ret void
}

define internal void @hipclaim.check_division(i1 %is_bad, ptr %site) alwaysinline {
  br i1 %is_bad, label %fault, label %fine
fault:
  call void @hipclaim_bad_division(ptr %site)
  unreachable
fine:
  ret void
}

; A pointer to shared memory has 32 bits on a GPU. All of it lies within 2 GiB of any one array.
define internal ptr @hipclaim.widen(i32 %low, ptr %any_array) alwaysinline {
  %anchor = ptrtoint ptr %any_array to i64
  %anchor_low = trunc i64 %anchor to i32
  %distance = sub i32 %low, %anchor_low
  %wide_distance = sext i32 %distance to i64
  %address = add i64 %anchor, %wide_distance
  %pointer = inttoptr i64 %address to ptr
  ret ptr %pointer
}

; Makes `word` the last of the key.
define internal void @hipclaim.arrive(ptr %thread, ptr %key, i64 %depth, ptr %word) alwaysinline {
  %last = getelementptr ptr, ptr %key, i64 %depth
  store ptr %word, ptr %last
  %end = getelementptr ptr, ptr %last, i64 1
  store ptr %end, ptr %thread
  ret void
}

; Passes are counted in odd numbers, which tells them from sites.
define internal void @hipclaim.next_pass(ptr %thread, ptr %key, i64 %depth, ptr %loop,
                                         ptr %counter) alwaysinline {
  %before = load i64, ptr %counter
  %pass = add i64 %before, 2
  store i64 %pass, ptr %counter
  %first = getelementptr ptr, ptr %key, i64 %depth
  store ptr %loop, ptr %first
  %word = inttoptr i64 %pass to ptr
  call void @hipclaim.arrive(ptr %thread, ptr %first, i64 1, ptr %word)
  ret void
}
