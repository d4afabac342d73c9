; Runs one block's threads as fibers on a single host thread, in an order that never varies.
; A thread runs until it must wait; a whole round in which none gets further is a deadlock.
; Kernels call what is named `regfuse.*`. runtime.py supplies `switch_to` and `start_on`, and the $$constants.

; Set by runtime.py.
@entry = global ptr null
@arguments = global ptr null
@stacks = global ptr null
@geometry = global [10 x i32] zeroinitializer ; ntid, ctaid, nctaid (x, y, z each), dynamic shared bytes

; Read by runtime.py.
@fault = global [4 x i64] zeroinitializer     ; its kind, then details
@thread = global i32 0                        ; the running thread's linear index
@live = global [32 x i32] zeroinitializer     ; for each warp, the lanes that haven't exited

@live_warps = internal global i32 0
@scheduler = internal global ptr null
@suspended = internal global [1024 x ptr] zeroinitializer ; stack pointers; null until a thread starts
@stacks_held = internal global i64 0
@advanced = internal global i1 false
@paused = internal global i1 false

; Both save the caller's registers, and its stack pointer through their first argument.
declare void @switch_to(ptr, ptr)
declare void @start_on(ptr, ptr, ptr)

define void @run_block(i32 %threads) {
start:
  %rounded = add i32 %threads, 31
  %warps = lshr i32 %rounded, 5
  store i32 %warps, ptr @live_warps
  store i64 0, ptr @stacks_held
  %slot_bytes = shl i32 %threads, 3
  call void @llvm.memset(ptr @suspended, i8 0, i32 %slot_bytes, i1 false)
  %warp_bytes = shl i32 %warps, 2
  call void @llvm.memset(ptr @live, i8 -1, i32 %warp_bytes, i1 false)
  %last_warp = sub i32 %warps, 1
  %last_live = getelementptr i32, ptr @live, i32 %last_warp
  %negated = sub i32 0, %threads
  %missing = and i32 %negated, 31
  %present = lshr i32 -1, %missing
  store i32 %present, ptr %last_live
  call void @reset_barriers()
  br label %turn
turn:
  %warp = phi i32 [ 0, %start ], [ %next, %turn_over ], [ 0, %round_over ]
  %moved_before = phi i1 [ false, %start ], [ %moved, %turn_over ], [ false, %round_over ]
  %warp_moved = call i1 @run_warp(i32 %warp)
  %moved = or i1 %moved_before, %warp_moved
  %faulted = call i1 @faulted()
  %left = load i32, ptr @live_warps
  %finished = icmp eq i32 %left, 0
  %over = or i1 %faulted, %finished
  br i1 %over, label %done, label %turn_over
turn_over:
  %next = add i32 %warp, 1
  %more = icmp ult i32 %next, %warps
  br i1 %more, label %turn, label %round_over
round_over:
  br i1 %moved, label %turn, label %deadlock
deadlock:
  store i64 $DEADLOCK, ptr @fault
  br label %done
done:
  ret void
}

; Gives the lanes turns until all are stuck or one pauses. Returns whether any got further.
define internal i1 @run_warp(i32 %warp) {
start:
  %live = getelementptr i32, ptr @live, i32 %warp
  %first = shl i32 %warp, 5
  br label %pass
pass:
  %moved_before = phi i1 [ false, %start ], [ true, %pass_over ]
  store i1 false, ptr @advanced
  store i1 false, ptr @paused
  %lanes = load i32, ptr %live
  br label %choose
choose:
  %pending = phi i32 [ %lanes, %pass ], [ %rest, %run ]
  %none = icmp eq i32 %pending, 0
  %faulted = call i1 @faulted()
  %stop = or i1 %none, %faulted
  br i1 %stop, label %pass_over, label %run
run:
  %lane = call i32 @llvm.cttz(i32 %pending, i1 true)
  %thread = add i32 %first, %lane
  call void @resume(i32 %thread)
  %below = sub i32 %pending, 1
  %rest = and i32 %pending, %below
  br label %choose
pass_over:
  %advanced = load i1, ptr @advanced
  %paused = load i1, ptr @paused
  %again = select i1 %paused, i1 false, i1 %advanced
  br i1 %again, label %pass, label %done
done:
  %moved = or i1 %moved_before, %advanced
  ret i1 %moved
}

; A thread that ends without waiting leaves its stack to the next. So a kernel that never
; synchronizes is a plain loop of calls on one warm stack.
define internal void @resume(i32 %thread) {
  store i32 %thread, ptr @thread
  %slot = getelementptr ptr, ptr @suspended, i32 %thread
  %saved = load ptr, ptr %slot
  %is_new = icmp eq ptr %saved, null
  br i1 %is_new, label %begin, label %continue
continue:
  call void @switch_to(ptr @scheduler, ptr %saved)
  ret void
begin:
  store i1 true, ptr @advanced
  %stacks = load ptr, ptr @stacks
  %held = load i64, ptr @stacks_held
  %one_more = add i64 %held, 1
  %top = getelementptr [$STACK_STEP x i8], ptr %stacks, i64 %one_more
  call void @start_on(ptr @scheduler, ptr %top, ptr @run_thread)
  %left_at = load ptr, ptr %slot
  %ended = icmp eq ptr %left_at, null
  %now_held = select i1 %ended, i64 %held, i64 %one_more
  store i64 %now_held, ptr @stacks_held
  ret void
}

define internal void @run_thread() {
  %entry = load ptr, ptr @entry
  %arguments = load ptr, ptr @arguments
  call void %entry(ptr %arguments)
  call void @regfuse.exit()
  unreachable
}

define void @regfuse.exit() {
  %warp = call i32 @warp()
  %live = getelementptr i32, ptr @live, i32 %warp
  %lanes = load i32, ptr %live
  %bit = call i32 @lane_bit()
  %others = xor i32 %lanes, %bit
  store i32 %others, ptr %live
  %was_last = icmp eq i32 %others, 0
  %ended = zext i1 %was_last to i32
  %warps = load i32, ptr @live_warps
  %fewer = sub i32 %warps, %ended
  store i32 %fewer, ptr @live_warps
  call void @abandon()
  unreachable
}

define internal void @abandon() {
  %forgotten = alloca ptr
  %scheduler = load ptr, ptr @scheduler
  call void @switch_to(ptr %forgotten, ptr %scheduler)
  unreachable
}

define internal void @yield() {
  %thread = load i32, ptr @thread
  %slot = getelementptr ptr, ptr @suspended, i32 %thread
  %scheduler = load ptr, ptr @scheduler
  call void @switch_to(ptr %slot, ptr %scheduler)
  ret void
}

; Comes before each volatile or atomic access, so that a spin loop lets the thread it waits for run.
define void @regfuse.pause() {
  store i1 true, ptr @paused
  call void @yield()
  store i1 true, ptr @advanced
  ret void
}

define void @regfuse.fault(i64 %kind, i64 %first, i64 %second, i64 %third) {
  store i64 %kind, ptr @fault
  store i64 %first, ptr getelementptr (i64, ptr @fault, i32 1)
  store i64 %second, ptr getelementptr (i64, ptr @fault, i32 2)
  store i64 %third, ptr getelementptr (i64, ptr @fault, i32 3)
  store i1 true, ptr @paused
  call void @abandon()
  unreachable
}

define internal i1 @faulted() {
  %kind = load i64, ptr @fault
  %faulted = icmp ne i64 %kind, 0
  ret i1 %faulted
}

define void @on_signal(i32 %number, ptr %siginfo, ptr %context) {
  %si_addr = getelementptr i8, ptr %siginfo, i32 16
  %address = load i64, ptr %si_addr
  %signal = zext i32 %number to i64
  call void @regfuse.fault(i64 $SIGNAL, i64 %signal, i64 %address, i64 0)
  unreachable
}

define internal i32 @warp() {
  %thread = load i32, ptr @thread
  %warp = lshr i32 %thread, 5
  ret i32 %warp
}

define internal i32 @lane_bit() {
  %thread = load i32, ptr @thread
  %lane = and i32 %thread, 31
  %bit = shl i32 1, %lane
  ret i32 %bit
}

define i32 @regfuse.thread() {
  %thread = load i32, ptr @thread
  ret i32 %thread
}

define i32 @regfuse.geometry(i32 %index) {
  %field = getelementptr i32, ptr @geometry, i32 %index
  %value = load i32, ptr %field
  ret i32 %value
}

define i64 @regfuse.stacks() {
  %stacks = load i64, ptr @stacks
  ret i64 %stacks
}

; The run ends here, since code that relies on the promise may never end: a packed counter wraps.
define void @regfuse.check_promise(i64 %tag, i64 %value, i64 %largest) {
  %too_large = icmp ugt i64 %value, %largest
  br i1 %too_large, label %broken, label %kept
broken:
  call void @regfuse.fault(i64 $BROKEN_PROMISE, i64 %tag, i64 %value, i64 0)
  unreachable
kept:
  ret void
}
