"""A small file of each kind, which between them use most of their format's syntax."""

KERNEL = """\
target triple = "nvptx64-nvidia-cuda"
%pair = type { i32, [2 x i16], ptr }
@table = internal constant [4 x i8] c"\\01\\02\\03\\04", align 1
@total = addrspace(1) global %pair zeroinitializer
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define internal i32 @twice(i32 range(i32 0, 256) %x) {
  %y = shl nuw i32 %x, 1
  ret i32 %y
}
define ptx_kernel void @tally(ptr %out, i32 %n, float %scale, ptr byval(%pair) %p) #0 {
entry:
  %cells = alloca [4 x i32], align 4
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x(), !range !2
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %at = getelementptr inbounds [4 x i8], ptr @table, i64 0, i32 %i
  %byte = load i8, ptr %at, align 1
  %wide = zext i8 %byte to i32
  %cell = getelementptr [4 x i32], ptr %cells, i32 0, i32 %i
  store i32 %wide, ptr %cell
  switch i32 %n, label %latch [ i32 7, label %done ]
latch:
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, 4
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  %first = load i32, ptr %cells
  %sum = call i32 @twice(i32 %first)
  %lanes = insertelement <2 x i32> <i32 1, i32 2>, i32 %sum, i32 1
  %mixed = call i32 asm "xor.b32 $0, $1, 5;", "=r,r"(i32 %sum)
  %real = fmul contract float %scale, 5.000000e-01
  store i32 %mixed, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @total, i64 4)
  %place = getelementptr <2 x i32>, ptr %out, i32 %tid
  store <2 x i32> %lanes, ptr %place
  ret void
}
attributes #0 = { nounwind "nvvm.maxntid"="256,1" "nvvm.maxnreg"="64" "target-cpu"="sm_86" }
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.count", i32 2}
!2 = !{i32 0, i32 1024}
"""

LAUNCH = """\
version = 1
kernel = "tally"
grid = [1, 1]
block = 32
shared_bytes = 0
timeout = 20
tolerance = { absolute = 1e-6 }
arguments = [
  { buffer = "u32", count = 64, random = [0, 15], seed = 3 },  # out
  { i32 = 6 },
  0.5,
  { struct = [{ u32 = 1 }, { bytes = "0100 0200" }, { buffer = "f16", values = [1, 2], offset = 1 }] },
]
"""

SHADER = """\
; SPIR-V
; Version: 1.3
OpCapability Shader
%glsl = OpExtInstImport "GLSL.std.450"
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %index
OpExecutionMode %main LocalSize 32 1 1
OpMemberName %Push 0 "rows"
OpDecorate %index BuiltIn LocalInvocationIndex
OpDecorate %trips SpecId 0
OpDecorate %words ArrayStride 4
OpDecorate %Out Block
OpMemberDecorate %Out 0 Offset 0
OpDecorate %out DescriptorSet 0
OpDecorate %out Binding 0
OpDecorate %Push Block
OpMemberDecorate %Push 0 Offset 0
%void = OpTypeVoid
%action = OpTypeFunction %void
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%zero = OpConstant %uint 0
%one = OpConstant %uint 1
%four = OpConstant %uint 4
%trips = OpSpecConstant %uint 4
%pair = OpTypeVector %uint 2
%row = OpTypeArray %uint %four
%words = OpTypeRuntimeArray %uint
%Out = OpTypeStruct %words
%Push = OpTypeStruct %pair
%to_Out = OpTypePointer StorageBuffer %Out
%to_Push = OpTypePointer PushConstant %Push
%to_word = OpTypePointer StorageBuffer %uint
%to_pushed = OpTypePointer PushConstant %uint
%to_input = OpTypePointer Input %uint
%to_row = OpTypePointer Function %row
%to_cell = OpTypePointer Function %uint
%out = OpVariable %to_Out StorageBuffer
%push = OpVariable %to_Push PushConstant
%index = OpVariable %to_input Input
%main = OpFunction %void None %action
%entry = OpLabel
%cells = OpVariable %to_row Function
%thread = OpLoad %uint %index
%pushed = OpAccessChain %to_pushed %push %zero %one
%rows = OpLoad %uint %pushed
OpBranch %loop
%loop = OpLabel
%i = OpPhi %uint %zero %entry %next %loop
%cell = OpAccessChain %to_cell %cells %i
%least = OpExtInst %uint %glsl UMin %i %rows
OpStore %cell %least
%next = OpIAdd %uint %i %one
%more = OpULessThan %bool %next %trips
OpLoopMerge %done %loop None
OpBranchConditional %more %loop %done
%done = OpLabel
%whole = OpLoad %row %cells
%last = OpCompositeExtract %uint %whole 3
%place = OpAccessChain %to_word %out %zero %thread
OpStore %place %last
OpReturn
OpFunctionEnd
"""

SHADER_LAUNCH = """\
grid = 1
specialization = { 0 = 4 }
push_constants = { rows = [1, 2] }
bindings = [
  { set = 0, binding = 0, buffer = "u32", count = 32, fill = 9, elements = { 31 = 6 } },
]
"""

PTX = """\
// One kernel
.version 8.3
.target sm_86
.address_size 64
.visible .entry tally(.param .u64 out) .maxntid 128, 1, 1
{
  .reg .b64 %rd<2>;
  ld.param.u64 %rd1, [out]; /* all of it */
  st.u32 [%rd1], 7;
  ret;
}
"""

_FIGURES = {"registers": 16, "spill_bytes": 0, "stack_bytes": 0, "shared_bytes": 0, "occupancy": 1.0}
_KERNEL = {"name": "tally", "arch": "sm_86", "after": _FIGURES, "block_threads": 256, "block_assumed": True}
REPORT = {"schema": 1, "files": [{"input": "k.ll", "error": None, "backend": "ptxas", "kernels": [_KERNEL]}]}
