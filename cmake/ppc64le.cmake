# A toolchain file for Debian's and Ubuntu's g++-powerpc64le-linux-gnu. Only tests need the emulator.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ppc64le)
set(CMAKE_C_COMPILER powerpc64le-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER powerpc64le-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-ppc64le -L /usr/powerpc64le-linux-gnu)
# GCC otherwise notes every argument whose passing changed in its version 10.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)
