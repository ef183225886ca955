/* Values that a factory, or the testbed, writes into each image. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* In flash, and volatile so that the compiler does not build the default into the code. */
#define PROVISIONED __attribute__((section(".provisioning"))) const volatile

#define ID_CAPACITY 48
#define NAME_CAPACITY 256

struct identity {
    char id[ID_CAPACITY];
    char name[NAME_CAPACITY];
};

/* Reads `device_id` and `device_name`. An empty id stands for the MAC address. */
void provisioning_read_identity(struct identity *identity, const uint8_t mac[6]);

/* Copies provisioned text, and ends it with a NUL. Both arrays have `size` bytes. */
void provisioning_read_text(char *text, const volatile char *provisioned, size_t size);
