include(${PROJECT_SOURCE_DIR}/cmake/isas.cmake)

target_sources(tilefold PRIVATE dispatch.cpp features.cpp)
if(TILEFOLD_LOOP_ORDERS)
  target_sources(tilefold PRIVATE resident.cpp)
  set_source_files_properties(resident.cpp TARGET_DIRECTORY tilefold PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

# The compiler vectorises these in every build type. The rest lets it clamp with min and max instructions.
target_sources(tilefold PRIVATE frame_rows.cpp)
tilefold_flags(vectorise -O2 -fno-trapping-math -ffinite-math-only -fno-signed-zeros
  "$<$<CXX_COMPILER_ID:GNU>:-ftree-vectorize$<SEMICOLON>--param=vect-epilogues-nomask=0>"
  "$<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>")  # as it does under a sanitizer
set_source_files_properties(frame_rows.cpp TARGET_DIRECTORY tilefold
  PROPERTIES COMPILE_OPTIONS "${vectorise}" SKIP_UNITY_BUILD_INCLUSION ON)

tilefold_isa(scalar scalar.cpp BASE)

# CLANG_FLAGS stop Clang from reordering instructions where that would spill registers.
tilefold_architecture(architecture)
if(architecture STREQUAL "x86")
  tilefold_isa(sse2 x86/sse2.cpp BASE FLAGS -msse2 HEADER emmintrin.h PROBE "_mm_setzero_ps()")
  tilefold_isa(avx2 x86/avx2.cpp BASE FLAGS -mavx2 -mfma -mf16c HEADER immintrin.h PROBE "_mm256_setzero_ps()"
    CLANG_FLAGS "SHELL:-mllvm -enable-misched=false")
  tilefold_isa(avx512 x86/avx512.cpp BASE FLAGS -mavx512f HEADER immintrin.h PROBE "_mm512_setzero_ps()"
    CLANG_FLAGS "SHELL:-mllvm -enable-misched=false")
  tilefold_isa(avx2_vnni x86/avx2_vnni.cpp FLAGS -mavx2 -mfma -mf16c -mavxvnni HEADER immintrin.h
    PROBE "_mm256_dpbusd_avx_epi32(__m256i{}, __m256i{}, __m256i{})")
  tilefold_isa(avx512_bw x86/avx512_bw.cpp FLAGS -mavx512f -mavx512bw HEADER immintrin.h
    PROBE "_mm512_maddubs_epi16(__m512i{}, __m512i{})")
  tilefold_isa(avx512_vnni x86/avx512_vnni.cpp FLAGS -mavx512f -mavx512vnni HEADER immintrin.h
    PROBE "_mm512_dpbusd_epi32(__m512i{}, __m512i{}, __m512i{})")
  if(TARGET tilefold_avx2 AND TARGET tilefold_avx512)
    set_source_files_properties(x86/avx512.cpp PROPERTIES COMPILE_DEFINITIONS TILEFOLD_HAS_AVX2)
  endif()
elseif(architecture STREQUAL "aarch64")
  tilefold_isa(neon arm/neon.cpp BASE HEADER arm_neon.h PROBE "vdupq_n_f32(0)"
    CLANG_FLAGS "SHELL:-mllvm -enable-misched=false")
  # Apple's cores have no SVE, and it is not detected on Windows.
  if(NOT APPLE AND NOT WIN32)
    tilefold_isa(sve arm/sve.cpp BASE FLAGS -march=armv8.2-a+sve HEADER arm_sve.h PROBE "svdup_f32(0)")
    tilefold_isa(sve_fp16 arm/sve_fp16.cpp FLOAT16 FLAGS -march=armv8.2-a+sve HEADER arm_sve.h PROBE "svdup_f16(0)")
  endif()
  tilefold_isa(neon_dot arm/neon_dot.cpp FLAGS -march=armv8.2-a+dotprod HEADER arm_neon.h
    PROBE "vdotq_s32(int32x4_t{}, int8x16_t{}, int8x16_t{})")
  tilefold_isa(neon_fp16 arm/neon_fp16.cpp FLOAT16 FLAGS -march=armv8.2-a+fp16 HEADER arm_neon.h
    PROBE "vaddq_f16(float16x8_t{}, float16x8_t{})"
    CLANG_FLAGS "SHELL:-mllvm -enable-misched=false")
  tilefold_isa(neon_i8mm arm/neon_i8mm.cpp FLAGS -march=armv8.2-a+dotprod+i8mm HEADER arm_neon.h
    PROBE "vmmlaq_s32(int32x4_t{}, int8x16_t{}, int8x16_t{})"
    CLANG_FLAGS "SHELL:-mllvm -enable-misched=false")
elseif(architecture STREQUAL "arm")
  tilefold_isa(neon arm/neon.cpp BASE FLAGS -march=armv7-a -mfpu=neon HEADER arm_neon.h PROBE "vdupq_n_f32(0)"
    CLANG_FLAGS "SHELL:-mllvm -pre-RA-sched=source")
elseif(architecture STREQUAL "riscv64")
  # -mno-relax resolves branch targets in the object file, which test/objects needs to find loops.
  tilefold_isa(rvv riscv/rvv.cpp BASE FLAGS -march=rv64gcv -mno-relax HEADER riscv_vector.h
    PROBE "__riscv_vfmv_v_f_f32m2(0, 1)" CLANG_TARGET riscv64-linux-gnu)
  tilefold_isa(rvv_zvfh riscv/rvv_zvfh.cpp FLOAT16 FLAGS -march=rv64gcv_zfh_zvfh -mno-relax HEADER riscv_vector.h
    PROBE "__riscv_vfmv_v_f_f16m2(0, 1)" CLANG_TARGET riscv64-linux-gnu)
elseif(architecture STREQUAL "ppc64")
  tilefold_isa(vsx power/vsx.cpp BASE FLAGS -mcpu=power8 HEADER altivec.h PROBE "vec_sqrt(vec_splats(1.0F))")
elseif(architecture STREQUAL "wasm")
  tilefold_isa(wasm_simd wasm/simd.cpp BASE FLAGS -msimd128 HEADER wasm_simd128.h PROBE "wasm_f32x4_splat(0)")
endif()
