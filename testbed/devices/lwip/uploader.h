/* Sends the queue's readings in order, and retries each until the server settles it. */
#pragma once

#include "provisioning.h"

void uploader_poll(const struct identity *identity);
