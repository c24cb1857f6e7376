; The start of every rewritten module: the runtime's hooks (runtime/ir/hooks.cpp), and the little
; that is worth inlining.
target triple = "x86_64-unknown-linux-gnu"

; A frame may be larger than the pages that fault below a thread's stack.
attributes #0 = { nounwind null_pointer_is_valid "probe-stack"="inline-asm" }

@hipclaim_thread = external global ptr
@hipclaim_thread_index = external global [3 x i32]
@hipclaim_block_index = external global [3 x i32]
@hipclaim_block_size = external global [3 x i32]
@hipclaim_implicit_arguments = external global i8
@hipclaim_dispatch_packet = external global i8

; An address, its size and alignment, a site, and the kind of access. They return where the bytes are.
declare ptr @hipclaim_access(ptr, i64, i64, ptr, i32) nounwind
declare ptr @hipclaim_read(ptr, i64, i64, ptr) nounwind
declare ptr @hipclaim_read_word(ptr, ptr) nounwind

declare void @hipclaim_fence(i1 zeroext, ptr) nounwind
declare void @hipclaim_release(i1 zeroext) nounwind
declare void @hipclaim_meet() nounwind
declare void @hipclaim_begin_pass(ptr) nounwind
declare void @hipclaim_in_wave(ptr, ptr) nounwind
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

; From the low 32 bits of a pointer to shared memory, all of which lies within 2 GiB of any one
; array. The same holds for private memory.
define internal ptr @hipclaim.widen(i32 %low, ptr %any_array) alwaysinline {
  %anchor = ptrtoint ptr %any_array to i64
  %anchor_low = trunc i64 %anchor to i32
  %distance = sub i32 %low, %anchor_low
  %wide_distance = sext i32 %distance to i64
  %address = add i64 %anchor, %wide_distance
  %pointer = inttoptr i64 %address to ptr
  %is_null = icmp eq i32 %low, 0
  %result = select i1 %is_null, ptr null, ptr %pointer
  ret ptr %result
}

; The lanes below this one, as bits.
define internal i64 @hipclaim.lanes_below() alwaysinline {
  %x = load i32, ptr @hipclaim_thread_index
  %y = load i32, ptr getelementptr (i32, ptr @hipclaim_thread_index, i64 1)
  %z = load i32, ptr getelementptr (i32, ptr @hipclaim_thread_index, i64 2)
  %width = load i32, ptr @hipclaim_block_size
  %height = load i32, ptr getelementptr (i32, ptr @hipclaim_block_size, i64 1)
  %planes = mul i32 %z, %height
  %row = add i32 %planes, %y
  %rows = mul i32 %row, %width
  %thread = add i32 %rows, %x
  %wave_size = load i32, ptr @hipclaim.wave_size
  %lane = urem i32 %thread, %wave_size
  %place = zext i32 %lane to i64
  %others = shl i64 -1, %place
  %below = xor i64 %others, -1
  ret i64 %below
}

; The bits of a mask that stand for lanes below this one, counted on from a number.
define internal i32 @hipclaim.mbcnt_lo(i32 %mask, i32 %start) alwaysinline {
  %below = call i64 @hipclaim.lanes_below()
  %count = call i32 @hipclaim.count_on(i64 %below, i32 %mask, i32 %start)
  ret i32 %count
}

define internal i32 @hipclaim.mbcnt_hi(i32 %mask, i32 %start) alwaysinline {
  %below = call i64 @hipclaim.lanes_below()
  %upper = lshr i64 %below, 32
  %count = call i32 @hipclaim.count_on(i64 %upper, i32 %mask, i32 %start)
  ret i32 %count
}

define internal i32 @hipclaim.count_on(i64 %lanes, i32 %mask, i32 %start) alwaysinline {
  %word = trunc i64 %lanes to i32
  %both = and i32 %word, %mask
  %count = call i32 @llvm.ctpop(i32 %both)
  %sum = add i32 %start, %count
  ret i32 %sum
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
