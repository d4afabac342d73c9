; Where the lanes of an AMD wave exchange values. No mask says who takes part, so all that haven't exited must.
; Hence none can complete the next meeting before every other has read this one, and one copy of it serves all.

; Set by runtime.py: the dispatch packet, and what follows a kernel's arguments.
@launch_records = global [$RECORD_BYTES x i8] zeroinitializer, align 64

@wave_sites = global [1088 x i32] zeroinitializer ; the call at which each thread waits, or 0
@wave_offers = internal global [1024 x i64] zeroinitializer
@wave_received = internal global [1024 x i64] zeroinitializer
@wave_members = internal global [1024 x i64] zeroinitializer ; at the index of each wave's first thread

define ptr @regfuse.launch_records() {
  ret ptr @launch_records
}

; Waits for the rest of the wave at the same %site. Returns the lanes that took part.
define i64 @regfuse.meet_wave(i32 %site, i32 %lanes, i64 %offer) {
start:
  %thread = load i32, ptr @thread
  %first = call i32 @first_of_wave(i32 %lanes)
  %offered = getelementptr i64, ptr @wave_offers, i32 %thread
  store i64 %offer, ptr %offered
  %own_site = getelementptr i32, ptr @wave_sites, i32 %thread
  store i32 %site, ptr %own_site
  %sites = getelementptr i32, ptr @wave_sites, i32 %first
  %members = getelementptr i64, ptr @wave_members, i32 %first
  %one = insertelement <1 x i32> poison, i32 %site, i32 0
  %repeated = shufflevector <1 x i32> %one, <1 x i32> poison, <64 x i32> zeroinitializer
  br label %test
test:
  %alive = call i64 @live_lanes(i32 %first, i32 %lanes)
  %all_sites = load <64 x i32>, ptr %sites, align 4
  %elsewhere = icmp ne <64 x i32> %all_sites, %repeated
  %absent = bitcast <64 x i1> %elsewhere to i64
  %missing = and i64 %absent, %alive
  %complete = icmp eq i64 %missing, 0
  br i1 %complete, label %release, label %wait
wait:
  call void @yield()
  %now = load i32, ptr %own_site
  %released = icmp eq i32 %now, 0
  br i1 %released, label %done, label %test
release:
  %offers = getelementptr i64, ptr @wave_offers, i32 %first
  %received = getelementptr i64, ptr @wave_received, i32 %first
  %offer_bytes = shl i32 %lanes, 3
  call void @llvm.memcpy(ptr %received, ptr %offers, i32 %offer_bytes, i1 false)
  %site_bytes = shl i32 %lanes, 2
  call void @llvm.memset(ptr %sites, i8 0, i32 %site_bytes, i1 false)
  store i64 %alive, ptr %members
  br label %done
done:
  store i1 true, ptr @advanced
  %result = load i64, ptr %members
  ret i64 %result
}

; The next two describe the running thread's last meeting.
define i64 @regfuse.wave_offer(i32 %lanes, i32 %lane) {
  %first = call i32 @first_of_wave(i32 %lanes)
  %thread = add i32 %first, %lane
  %slot = getelementptr i64, ptr @wave_received, i32 %thread
  %offer = load i64, ptr %slot
  ret i64 %offer
}

define i64 @regfuse.wave_ballot(i32 %lanes) {
start:
  br label %next
next:
  %lane = phi i32 [ 0, %start ], [ %following, %next ]
  %before = phi i64 [ 0, %start ], [ %votes, %next ]
  %vote = call i64 @regfuse.wave_offer(i32 %lanes, i32 %lane)
  %bit = and i64 %vote, 1
  %shift = zext i32 %lane to i64
  %placed = shl i64 %bit, %shift
  %votes = or i64 %before, %placed
  %following = add i32 %lane, 1
  %more = icmp ult i32 %following, %lanes
  br i1 %more, label %next, label %done
done:
  ret i64 %votes
}

define internal i32 @first_of_wave(i32 %lanes) {
  %thread = load i32, ptr @thread
  %mask = sub i32 0, %lanes
  %first = and i32 %thread, %mask
  ret i32 %first
}

define internal i64 @live_lanes(i32 %first, i32 %lanes) {
start:
  %warp = lshr i32 %first, 5
  %live = getelementptr i32, ptr @live, i32 %warp
  %is_wide = icmp eq i32 %lanes, 64
  br i1 %is_wide, label %wide, label %narrow
wide:
  %both = load i64, ptr %live, align 4
  ret i64 %both
narrow:
  %low = load i32, ptr %live
  %extended = zext i32 %low to i64
  ret i64 %extended
}
