; Narrowing conversions that round once. LLVM calls the `__trunc*` pair for bfloat, and few hosts have it.

; Rounds to odd, which keeps enough for a later rounding to half or bfloat to be the right one.
define float @regfuse.round_to_odd(double %exact) {
  %nearest = fptrunc double %exact to float
  %back = fpext float %nearest to double
  %is_inexact = fcmp one double %back, %exact
  %back_size = call double @llvm.fabs(double %back)
  %exact_size = call double @llvm.fabs(double %exact)
  %went_up = fcmp ogt double %back_size, %exact_size
  %bits = bitcast float %nearest to i32
  %excess = zext i1 %went_up to i32
  %truncated = sub i32 %bits, %excess
  %sticky = zext i1 %is_inexact to i32
  %odd = or i32 %truncated, %sticky
  %result = bitcast i32 %odd to float
  ret float %result
}

define bfloat @__truncsfbf2(float %exact) {
  %bits = bitcast float %exact to i32
  %kept = lshr i32 %bits, 16
  %is_odd = and i32 %kept, 1
  %bias = add i32 %is_odd, 32767
  %biased = add i32 %bits, %bias
  %high = lshr i32 %biased, 16
  %rounded = trunc i32 %high to i16
  %is_nan = fcmp uno float %exact, 0.0
  %chosen = select i1 %is_nan, i16 32767, i16 %rounded
  %result = bitcast i16 %chosen to bfloat
  ret bfloat %result
}

define bfloat @__truncdfbf2(double %exact) {
  %odd = call float @regfuse.round_to_odd(double %exact)
  %result = call bfloat @__truncsfbf2(float %odd)
  ret bfloat %result
}
