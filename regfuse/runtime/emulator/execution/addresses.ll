; Turns an address of whole-module PTX into the host's, and stops an access that a GPU would refuse.
; Shared, constant and local addresses have 32 bits, and `cvta` moves them into the generic window.
; Each local variable has a range of addresses to itself, so an access can't stray into the next.

%Local = type { ptr, ptr, i64, i64 } ; the one declared before it, its memory, its address, its size
@locals = internal global [1024 x ptr] zeroinitializer ; each thread's latest

define i64 @regfuse.locals() {
  %thread = load i32, ptr @thread
  %head = getelementptr ptr, ptr @locals, i32 %thread
  %latest = load i64, ptr %head
  ret i64 %latest
}

define void @regfuse.restore_locals(i64 %latest) {
  %thread = load i32, ptr @thread
  %head = getelementptr ptr, ptr @locals, i32 %thread
  store i64 %latest, ptr %head
  ret void
}

; Gives %memory a local address. %record must live as long as it does.
define i64 @regfuse.add_local(ptr %record, ptr %memory, i64 %size) {
start:
  %thread = load i32, ptr @thread
  %head = getelementptr ptr, ptr @locals, i32 %thread
  %previous = load ptr, ptr %head
  %is_first = icmp eq ptr %previous, null
  br i1 %is_first, label %add, label %follow
follow:
  %last = load %Local, ptr %previous
  %last_address = extractvalue %Local %last, 2
  %next = add i64 %last_address, $WINDOW_STEP
  %fits = icmp ult i64 %next, $SHARED_START
  br i1 %fits, label %add, label %full
full:
  call void @regfuse.fault(i64 $STACK_OVERFLOW, i64 0, i64 0, i64 0)
  unreachable
add:
  %address = phi i64 [ $FIRST_LOCAL, %start ], [ %next, %follow ]
  %linked = insertvalue %Local zeroinitializer, ptr %previous, 0
  %backed = insertvalue %Local %linked, ptr %memory, 1
  %placed = insertvalue %Local %backed, i64 %address, 2
  %whole = insertvalue %Local %placed, i64 %size, 3
  store %Local %whole, ptr %record
  store ptr %record, ptr %head
  ret i64 %address
}

define ptr @regfuse.locate.local(i64 %address, i64 %size) {
start:
  %thread = load i32, ptr @thread
  %head = getelementptr ptr, ptr @locals, i32 %thread
  br label %next
next:
  %link = phi ptr [ %head, %start ], [ %record, %compare ]
  %record = load ptr, ptr %link
  %is_last = icmp eq ptr %record, null
  br i1 %is_last, label %stray, label %compare
compare:
  %local = load %Local, ptr %record
  %first = extractvalue %Local %local, 2
  %apart = xor i64 %first, %address
  %is_near = icmp ult i64 %apart, $WINDOW_STEP
  br i1 %is_near, label %found, label %next
found:
  %bytes = extractvalue %Local %local, 3
  %offset = sub i64 %address, %first
  %end = add i64 %offset, %size
  %starts_inside = icmp sge i64 %offset, 0
  %ends_inside = icmp ule i64 %end, %bytes
  %is_inside = and i1 %starts_inside, %ends_inside
  br i1 %is_inside, label %inside, label %outside
inside:
  call void @check_alignment(i64 %address, i64 %size)
  %memory = extractvalue %Local %local, 1
  %place = getelementptr i8, ptr %memory, i64 %offset
  ret ptr %place
outside:
  call void @regfuse.fault(i64 $OUTSIDE_LOCAL, i64 %offset, i64 %bytes, i64 0)
  unreachable
stray:
  call void @regfuse.fault(i64 $WRONG_SPACE, i64 %address, i64 0, i64 0)
  unreachable
}

define ptr @regfuse.locate.shared(i64 %address, i64 %size) {
  %place = call ptr @locate_within(i64 %address, i64 %size, i64 $SHARED_START, i64 $CONSTANT_START)
  ret ptr %place
}

define ptr @regfuse.locate.const(i64 %address, i64 %size) {
  %place = call ptr @locate_within(i64 %address, i64 %size, i64 $CONSTANT_START, i64 $CONSTANT_END)
  ret ptr %place
}

define ptr @regfuse.locate.global(i64 %address, i64 %size) {
  %place = call ptr @locate_within(i64 %address, i64 %size, i64 4294967296, i64 -1)
  ret ptr %place
}

define ptr @regfuse.locate.generic(i64 %address, i64 %size) {
start:
  %short = sub i64 %address, $GENERIC_WINDOW
  %is_local = icmp ult i64 %short, $SHARED_START
  br i1 %is_local, label %local, label %other
local:
  %own = call ptr @regfuse.locate.local(i64 %short, i64 %size)
  ret ptr %own
other:
  %is_mapped = icmp ult i64 %short, $CONSTANT_END
  br i1 %is_mapped, label %mapped, label %global
mapped:
  %near = call ptr @locate_within(i64 %short, i64 %size, i64 $SHARED_START, i64 $CONSTANT_END)
  ret ptr %near
global:
  %far = call ptr @regfuse.locate.global(i64 %address, i64 %size)
  ret ptr %far
}

define internal ptr @locate_within(i64 %address, i64 %size, i64 %first, i64 %end) {
start:
  %offset = sub i64 %address, %first
  %length = sub i64 %end, %first
  %is_inside = icmp ult i64 %offset, %length
  br i1 %is_inside, label %inside, label %stray
inside:
  call void @check_alignment(i64 %address, i64 %size)
  %place = inttoptr i64 %address to ptr
  ret ptr %place
stray:
  call void @regfuse.fault(i64 $WRONG_SPACE, i64 %address, i64 0, i64 0)
  unreachable
}

define internal void @check_alignment(i64 %address, i64 %size) {
start:
  %mask = sub i64 %size, 1
  %excess = and i64 %address, %mask
  %is_aligned = icmp eq i64 %excess, 0
  br i1 %is_aligned, label %aligned, label %misaligned
aligned:
  ret void
misaligned:
  call void @regfuse.fault(i64 $MISALIGNED, i64 %size, i64 0, i64 0)
  unreachable
}
