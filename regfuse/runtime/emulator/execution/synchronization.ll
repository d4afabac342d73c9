; Where threads wait for each other: a meeting of a warp's lanes, and a block's barriers on top of that.
; Waiting threads test their condition afresh on each turn, so one that exits releases those it held up.

@awaited = global [1024 x i64] zeroinitializer ; each thread's last meeting: operation << 32 | mask
@waiting = internal global [32 x i32] zeroinitializer
@offered = internal global [1024 x i64] zeroinitializer
; Each member gets its own copy of the offers, since the others may reach their next meeting before it wakes.
@received = internal global [1024 x [32 x i64]] zeroinitializer
@members = internal global [1024 x i32] zeroinitializer

%Barrier = type { i32, i32, i32 } ; threads arrived (in whole warps), warps waiting, true votes
@barriers = internal global [16 x %Barrier] zeroinitializer
@votes = internal global [32 x i32] zeroinitializer ; for each warp, the outcome of its last barrier
@held_warps = internal global i32 0

define internal void @reset_barriers() {
  store [16 x %Barrier] zeroinitializer, ptr @barriers
  ret void
}

; Waits until every lane of %mask that hasn't exited has come with the same operation and mask.
; Returns true to the one that completes the meeting, which runs on before any other.
define i1 @regfuse.meet(i32 %operation, i32 %mask, i64 %offer) {
start:
  %thread = load i32, ptr @thread
  %warp = call i32 @warp()
  %bit = call i32 @lane_bit()
  %wide_mask = zext i32 %mask to i64
  %own = and i32 %mask, %bit
  %is_outsider = icmp eq i32 %own, 0
  br i1 %is_outsider, label %outsider, label %arrive
outsider:
  call void @regfuse.fault(i64 $NOT_A_MEMBER, i64 %wide_mask, i64 0, i64 0)
  unreachable
arrive:
  %wide_operation = zext i32 %operation to i64
  %high = shl i64 %wide_operation, 32
  %meeting = or i64 %high, %wide_mask
  %awaited = getelementptr i64, ptr @awaited, i32 %thread
  store i64 %meeting, ptr %awaited
  %offered = getelementptr i64, ptr @offered, i32 %thread
  store i64 %offer, ptr %offered
  %waiting = getelementptr i32, ptr @waiting, i32 %warp
  %before = load i32, ptr %waiting
  %after = or i32 %before, %bit
  store i32 %after, ptr %waiting
  %live = getelementptr i32, ptr @live, i32 %warp
  br label %test
test:
  %alive = load i32, ptr %live
  %expected = and i32 %alive, %mask
  %complete = call i1 @have_all_come(i32 %warp, i32 %expected, i64 %meeting)
  br i1 %complete, label %release, label %wait
wait:
  call void @yield()
  %now = load i32, ptr %waiting
  %still = and i32 %now, %bit
  %released = icmp eq i32 %still, 0
  br i1 %released, label %done, label %test
release:
  call void @hand_out(i32 %warp, i32 %expected)
  br label %done
done:
  store i1 true, ptr @advanced
  ret i1 %complete
}

define internal i1 @have_all_come(i32 %warp, i32 %expected, i64 %meeting) {
start:
  %waiting = getelementptr i32, ptr @waiting, i32 %warp
  %lanes = load i32, ptr %waiting
  %present = and i32 %lanes, %expected
  %all_wait = icmp eq i32 %present, %expected
  br i1 %all_wait, label %compare, label %no
compare:
  %meetings = getelementptr [32 x i64], ptr @awaited, i32 %warp
  %agreeing = call i32 @find(ptr %meetings, i64 %meeting, i32 %expected)
  %all_agree = icmp eq i32 %agreeing, %expected
  ret i1 %all_agree
no:
  ret i1 false
}

define internal void @hand_out(i32 %warp, i32 %members) {
start:
  %waiting = getelementptr i32, ptr @waiting, i32 %warp
  %before = load i32, ptr %waiting
  %after = xor i32 %before, %members
  store i32 %after, ptr %waiting
  %offers = getelementptr [32 x i64], ptr @offered, i32 %warp
  br label %next
next:
  %pending = phi i32 [ %members, %start ], [ %rest, %next ]
  %lane = call i32 @llvm.cttz(i32 %pending, i1 true)
  %copy = getelementptr [32 x [32 x i64]], ptr @received, i32 %warp, i32 %lane
  call void @llvm.memcpy(ptr %copy, ptr %offers, i32 256, i1 false)
  %slot = getelementptr [32 x i32], ptr @members, i32 %warp, i32 %lane
  store i32 %members, ptr %slot
  %below = sub i32 %pending, 1
  %rest = and i32 %pending, %below
  %more = icmp ne i32 %rest, 0
  br i1 %more, label %next, label %done
done:
  ret void
}

; Those of %lanes whose entry in %values is %wanted.
define internal i32 @find(ptr %values, i64 %wanted, i32 %lanes) {
  %all = load <32 x i64>, ptr %values, align 8
  %one = insertelement <1 x i64> poison, i64 %wanted, i32 0
  %repeated = shufflevector <1 x i64> %one, <1 x i64> poison, <32 x i32> zeroinitializer
  %equal = icmp eq <32 x i64> %all, %repeated
  %bits = bitcast <32 x i1> %equal to i32
  %found = and i32 %bits, %lanes
  ret i32 %found
}

; The next three describe the running thread's last meeting.
define i32 @regfuse.members() {
  %thread = load i32, ptr @thread
  %slot = getelementptr i32, ptr @members, i32 %thread
  %members = load i32, ptr %slot
  ret i32 %members
}

define i32 @regfuse.members_offering(i64 %offer) {
  %thread = load i32, ptr @thread
  %offers = getelementptr [32 x i64], ptr @received, i32 %thread
  %members = call i32 @regfuse.members()
  %found = call i32 @find(ptr %offers, i64 %offer, i32 %members)
  ret i32 %found
}

define i32 @regfuse.offer_of(i32 %lane, i32 %if_absent) {
  %thread = load i32, ptr @thread
  %slot = getelementptr [32 x i64], ptr @received, i32 %thread, i32 %lane
  %offer = load i32, ptr %slot
  %members = call i32 @regfuse.members()
  %shifted = lshr i32 %members, %lane
  %is_member = trunc i32 %shifted to i1
  %value = select i1 %is_member, i32 %offer, i32 %if_absent
  ret i32 %value
}

; As in PTX, a warp arrives as one and counts as 32 threads. A %count of 0 means all that haven't exited.
; Returns how many threads voted true, if the caller %waits.
define i32 @regfuse.barrier(i32 %number, i32 %count, i1 %vote, i1 %waits) {
start:
  %exists = icmp ult i32 %number, 16
  br i1 %exists, label %gather, label %unknown
unknown:
  %wide_number = zext i32 %number to i64
  call void @regfuse.fault(i64 $NO_SUCH_BARRIER, i64 %wide_number, i64 0, i64 0)
  unreachable
gather:
  %barrier = getelementptr %Barrier, ptr @barriers, i32 %number
  %warp = call i32 @warp()
  %warp_bit = shl i32 1, %warp
  %offer = zext i1 %vote to i64
  %speaks_for_warp = call i1 @regfuse.meet(i32 %number, i32 -1, i64 %offer)
  br i1 %speaks_for_warp, label %arrive, label %test
arrive:
  %voters = call i32 @regfuse.members_offering(i64 1)
  %true_votes = call i32 @llvm.ctpop(i32 %voters)
  %waiter = select i1 %waits, i32 %warp_bit, i32 0
  %waiters = getelementptr %Barrier, ptr %barrier, i32 0, i32 1
  %tally = getelementptr %Barrier, ptr %barrier, i32 0, i32 2
  call void @add_to(ptr %barrier, i32 32)
  call void @add_to(ptr %waiters, i32 %waiter)
  call void @add_to(ptr %tally, i32 %true_votes)
  call void @add_to(ptr @held_warps, i32 %waiter)
  call void @open_if_full(ptr %barrier, i32 %count)
  br label %test
test:
  %held = load i32, ptr @held_warps
  %own = and i32 %held, %warp_bit
  %is_free = icmp eq i32 %own, 0
  br i1 %is_free, label %done, label %wait
wait:
  call void @yield()
  call void @open_if_full(ptr %barrier, i32 %count)
  br label %test
done:
  store i1 true, ptr @advanced
  %outcome = getelementptr i32, ptr @votes, i32 %warp
  %votes = load i32, ptr %outcome
  ret i32 %votes
}

define internal void @open_if_full(ptr %barrier, i32 %count) {
start:
  %state = load %Barrier, ptr %barrier
  %arrived = extractvalue %Barrier %state, 0
  %waiters = extractvalue %Barrier %state, 1
  %tally = extractvalue %Barrier %state, 2
  %warps = load i32, ptr @live_warps
  %everyone = shl i32 %warps, 5
  %means_everyone = icmp eq i32 %count, 0
  %expected = select i1 %means_everyone, i32 %everyone, i32 %count
  %is_full = icmp uge i32 %arrived, %expected
  br i1 %is_full, label %open, label %done
open:
  store %Barrier zeroinitializer, ptr %barrier
  %held = load i32, ptr @held_warps
  %still_held = xor i32 %held, %waiters
  store i32 %still_held, ptr @held_warps
  br label %choose
choose:
  %pending = phi i32 [ %waiters, %open ], [ %rest, %tell ]
  %more = icmp ne i32 %pending, 0
  br i1 %more, label %tell, label %done
tell:
  %warp = call i32 @llvm.cttz(i32 %pending, i1 true)
  %outcome = getelementptr i32, ptr @votes, i32 %warp
  store i32 %tally, ptr %outcome
  %below = sub i32 %pending, 1
  %rest = and i32 %pending, %below
  br label %choose
done:
  ret void
}

define internal void @add_to(ptr %total, i32 %amount) {
  %before = load i32, ptr %total
  %after = add i32 %before, %amount
  store i32 %after, ptr %total
  ret void
}
