; What surrounds each bug's code. That code makes %result from the random %x and %y, and may store to %extra.
; %unseen is 0 in the launch, which no analysis can know. The neighbours end up above any narrower field.
target triple = "nvptx64-nvidia-cuda"

define void @overwrite(ptr %cell) noinline {
  store i32 200, ptr %cell
  ret void
}

define ptx_kernel void @kernel(ptr noundef %inputs, ptr noundef %out, i32 noundef %unseen) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %x.at = getelementptr [2 x i32], ptr %inputs, i32 %thread, i32 0
  %y.at = getelementptr [2 x i32], ptr %inputs, i32 %thread, i32 1
  %result.at = getelementptr [4 x i32], ptr %out, i32 %thread, i32 0
  %low.at = getelementptr [4 x i32], ptr %out, i32 %thread, i32 1
  %high.at = getelementptr [4 x i32], ptr %out, i32 %thread, i32 2
  %extra = getelementptr [4 x i32], ptr %out, i32 %thread, i32 3
  %x = load i32, ptr %x.at, !noundef !{}
  %y = load i32, ptr %y.at, !noundef !{}
  %low.neighbour = and i32 %y, 255
  %high.neighbour = lshr i32 %y, 24
  ; the bug's code
  br label %end
end:
  store i32 %result, ptr %result.at
  store i32 %low.neighbour, ptr %low.at
  store i32 %high.neighbour, ptr %high.at
  ret void
}
