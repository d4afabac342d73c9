; Differences that can't wrap, and the intrinsics that saturate.

define void @ordered_by_a_condition(i8 %x, i8 %y) {
  %a = urem i8 %x, 10
  %b = urem i8 %y, 7
  %down = sub i8 %a, %b                          ; -6..9
  %up = sub i8 %b, %a
  %greater = icmp ugt i8 %a, %b
  %distance = select i1 %greater, i8 %down, i8 %up   ; 0..9
  %negated = select i1 %greater, i8 %up, i8 %down    ; -9..6
  %monus = select i1 %greater, i8 %down, i8 1    ; 1..9
  br i1 %greater, label %yes, label %join
yes:
  %inside = sub i8 %a, %b                        ; 1..9
  br label %join
join:
  %after = sub i8 %a, %b                         ; -6..9
  ret void
}

define void @ordered_by_an_extreme(i8 %x, i8 %y, i8 %z) {
  %a = urem i8 %x, 10
  %b = urem i8 %y, 7
  %c = urem i8 %z, 7
  %most = call i8 @llvm.umax.i8(i8 %a, i8 %b)
  %least = call i8 @llvm.umin.i8(i8 %a, i8 %b)
  %monus = sub i8 %most, %b                      ; 0..9
  %rest = sub i8 %a, %least                      ; 0..9
  %distance = sub i8 %most, %least               ; 0..9
  %unrelated = sub i8 %most, %c                  ; -6..9
  %negated = sub i8 %least, %a                   ; -9..6
  ret void
}

define void @an_undefined_value_is_not_ordered(i8 %x, i1 %flag) {
  %a = urem i8 %x, 10
  %junk = select i1 %flag, i8 undef, i8 0
  %b = and i8 %junk, 7
  %most = call i8 @llvm.umax.i8(i8 %a, i8 %b)
  %monus = sub i8 %most, %b                      ; -7..9
  ret void
}

define void @intrinsics(i8 %x, i8 %y) {
  %a = urem i8 %x, 10
  %b = srem i8 %y, 7
  %magnitude = call i8 @llvm.abs.i8(i8 %b, i1 true)      ; 0..6
  %widest = call i8 @llvm.abs.i8(i8 %y, i1 false)        ; 0..128
  %down = call i8 @llvm.usub.sat.i8(i8 %a, i8 3)         ; 0..6
  %from = call i8 @llvm.usub.sat.i8(i8 3, i8 %a)         ; 0..3
  %up = call i8 @llvm.uadd.sat.i8(i8 %a, i8 250)         ; 250..255
  %signed = call i8 @llvm.sadd.sat.i8(i8 %b, i8 125)     ; 119..127
  %rotated = call i8 @llvm.fshl.i8(i8 %a, i8 %a, i8 9)   ; 0..18
  %both = call {i8, i1} @llvm.usub.with.overflow.i8(i8 %a, i8 1)
  %less = extractvalue {i8, i1} %both, 0                 ; -1..8
  %borrow = extractvalue {i8, i1} %both, 1
  %floored = select i1 %borrow, i8 0, i8 %less           ; 0..8
  ret void
}

define void @an_up_and_down_counter(ptr %flags) {
entry:
  br label %loop
loop:
  %count = phi i32 [ 0, %entry ], [ %next, %loop ]       ; 0..9
  %level = phi i32 [ 0, %entry ], [ %distance, %loop ]   ; 0..9
  %rises = load volatile i1, ptr %flags
  %has_room = icmp ult i32 %count, 9
  %step = zext i1 %has_room to i32
  %up = add i32 %count, %step
  %down = call i32 @llvm.usub.sat.i32(i32 %count, i32 1)
  %next = select i1 %rises, i32 %up, i32 %down
  %difference = sub i32 %level, %next
  %distance = call i32 @llvm.abs.i32(i32 %difference, i1 false)
  br label %loop
}
