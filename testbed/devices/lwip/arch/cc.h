/* What lwIP asks of a port. */
#pragma once

#include "cortex_m3.h"
#include "random.h"

#define LWIP_RAND() random_next()
#define LWIP_PLATFORM_DIAG(arguments) console_log arguments
#define LWIP_PLATFORM_ASSERT(message) panic(message)
