#include "provisioning.h"

#include <stdio.h>

PROVISIONED char device_id[ID_CAPACITY] = "";
PROVISIONED char device_name[NAME_CAPACITY] = "lwip-sensor";

void provisioning_read_identity(struct identity *identity, const uint8_t mac[6])
{
    provisioning_read_text(identity->name, device_name, sizeof device_name);
    provisioning_read_text(identity->id, device_id, sizeof device_id);
    if (identity->id[0] == '\0') {
        snprintf(identity->id, sizeof identity->id, "%02x%02x%02x%02x%02x%02x", mac[0], mac[1],
                 mac[2], mac[3], mac[4], mac[5]);
    }
}

void provisioning_read_text(char *text, const volatile char *provisioned, size_t size)
{
    for (size_t i = 0; i < size - 1; i++) {
        text[i] = provisioned[i];
    }
    text[size - 1] = '\0';
}
