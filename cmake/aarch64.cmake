# A toolchain file for Debian's and Ubuntu's g++-aarch64-linux-gnu. Only tests need the emulator.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
# GCC otherwise notes every argument whose passing changed in its version 10.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)
