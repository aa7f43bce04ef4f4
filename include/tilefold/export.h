#pragma once

/* Marks what the shared library exports. All else is hidden. */
#if !defined(_WIN32)
#define TILEFOLD_API __attribute__((visibility("default")))
#elif defined(TILEFOLD_BUILDING)
#define TILEFOLD_API __declspec(dllexport)
#else
#define TILEFOLD_API
#endif
