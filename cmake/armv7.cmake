# A toolchain file for Debian's and Ubuntu's g++-arm-linux-gnueabihf. Only tests need the emulator.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR armv7l)
set(CMAKE_C_COMPILER arm-linux-gnueabihf-gcc)
set(CMAKE_CXX_COMPILER arm-linux-gnueabihf-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-arm -L /usr/arm-linux-gnueabihf)
# GCC otherwise notes every argument whose passing changed in its version 7.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)
