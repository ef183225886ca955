/* A thermometer that posts a reading a minute. */

#include "board.h"
#include "cortex_m3.h"
#include "network.h"
#include "provisioning.h"
#include "queue.h"
#include "random.h"
#include "transport.h"
#include "uploader.h"

#define INTERVAL_MS 60000

/* These boards have no sensor, so the temperature wanders around 21 degrees. */
static int32_t read_centidegrees(void)
{
    return 2050 + (int32_t)(random_next() % 100);
}

int main(void)
{
    static struct identity identity;
    uint8_t mac[6];

    board_init(mac);
    random_seed(mac);
    provisioning_read_identity(&identity, mac);
    console_log("booted as %s", identity.id);
    queue_init();
    network_init(mac);
    transport_init(mac);

    uint32_t next_reading = milliseconds();
    for (;;) {
        if (is_due(next_reading)) {
            next_reading += INTERVAL_MS;
            queue_push(read_centidegrees());
        }
        network_poll();
        uploader_poll(&identity);
        cpu_sleep();
    }
}
